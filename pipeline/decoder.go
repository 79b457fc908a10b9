package pipeline

import (
	"context"

	"github.com/fulldelta/fulldelta/publish"
)

// Decoder decodes the records that a program's own Kafka client has read from
// one table's topic. It is not safe for concurrent use.
type Decoder struct{ topic *publish.Topic }

// Decoder returns a table's Decoder. It needs only the configuration's brokers,
// since it finds the schemas in the runs topic.
func (p *Pipeline) Decoder(name string) (*Decoder, error) {
	d := new(Decoder)
	err := p.oneTable(context.Background(), name, func(t *table) (err error) {
		d.topic, err = t.outlets.Topic()
		return err
	})
	if err != nil {
		return nil, err
	}
	return d, nil
}

// Decode decodes one record. The event has no Place and no Replay, and a
// tombstone no ID, as these are not in a record's key or value.
func (d *Decoder) Decode(ctx context.Context, key, value []byte) (Event, error) {
	r, err := d.topic.Unframe(ctx, key, value)
	if err != nil {
		return Event{}, err
	}
	return recordEvent(r)
}
