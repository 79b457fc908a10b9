package publish

import (
	"bytes"
	"context"
	"slices"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/schemas"
)

// version is one of the ways in which a topic's records have been written.
type version struct {
	table *schemas.Table
	*framing
}

// Unframe returns the Table, Codec, Key and Value of a record that another client has read.
func (t *Topic) Unframe(ctx context.Context, key, value []byte) (*Record, error) {
	fits := func(v version) bool {
		return bytes.HasPrefix(key, v.key) && (len(value) == 0 || bytes.HasPrefix(value, v.value))
	}
	if !slices.ContainsFunc(t.versions, fits) {
		if err := t.readVersions(ctx); err != nil {
			return nil, err
		}
	}
	i := slices.IndexFunc(t.versions, fits)
	if i < 0 {
		return nil, fault.Damaged("the record has none of the schemas of topic %s; check that it is from that topic, and that nothing else writes there", t.name)
	}
	v := t.versions[i]
	return &Record{Table: v.table, Codec: v.EventCodec, Key: key[len(v.key):], Value: value[min(len(v.value), len(value)):]}, nil
}

// readVersions puts the newest first: two schemas that differ in a decimal's precision have one fingerprint.
func (t *Topic) readVersions(ctx context.Context) error {
	t.brokers.Reconnect() // the topics may be newer than the client's metadata
	spans, err := t.Spans(ctx)
	if err != nil {
		return err
	}
	var versions []version
	var lastID int
	for _, span := range spans {
		for _, e := range span.begin.Encodings {
			if n := len(versions); n > 0 && e.ValueID == lastID && e.Table.Equal(versions[n-1].table) {
				continue
			}
			f, err := newFraming(&e, span.begin.Format)
			if err != nil {
				return err
			}
			versions, lastID = append(versions, version{e.Table, f}), e.ValueID
		}
	}
	slices.Reverse(versions)
	t.versions = versions
	return nil
}
