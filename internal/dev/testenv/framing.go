package testenv

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A decoder reads one framed key or value, and returns it with its record type.
type decoder func(framed []byte) (Row, *avroType, error)

// registryDecoder reads Confluent's framing: a zero, the big-endian schema id, the datum.
func registryDecoder(ctx context.Context, registryURL string) decoder {
	known := map[uint32]*avroSchema{}
	return func(framed []byte) (Row, *avroType, error) {
		if len(framed) < 5 || framed[0] != 0 {
			return nil, nil, fmt.Errorf("% .10x is not Confluent's framing", framed)
		}
		id := binary.BigEndian.Uint32(framed[1:])
		if known[id] == nil {
			schema, err := fetchSchema(ctx, fmt.Sprintf("%s/schemas/ids/%d", registryURL, id))
			if err != nil {
				return nil, nil, fmt.Errorf("schema %d: %w", id, err)
			}
			known[id] = schema
		}
		return known[id].decode(framed[5:])
	}
}

func fetchSchema(ctx context.Context, url string) (*avroSchema, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the registry answered %s", response.Status)
	}
	var body struct{ Schema string }
	if err := json.NewDecoder(response.Body).Decode(&body); err != nil {
		return nil, err
	}
	return parseSchema(body.Schema)
}

// markerDecoder reads single-object framing: C3 01, the little-endian fingerprint, the datum.
func markerDecoder(ctx context.Context, brokers []string, runsTopic string) decoder {
	known := map[uint64]*avroSchema{}
	learn := func(record *kgo.Record) error {
		var marker struct {
			Status string `json:"status"`
			Key    string `json:"key_schema"`
			Value  string `json:"value_schema"`

			Encodings []struct {
				Value string `json:"value_schema"`
			}
		}
		if isMarker := json.Unmarshal(record.Value, &marker) == nil; !isMarker || marker.Status != "BEGIN" {
			return nil
		}
		texts := []string{marker.Key}
		for _, e := range marker.Encodings {
			if e.Value != "" {
				texts = append(texts, e.Value)
			}
		}
		for _, text := range append(texts, marker.Value) {
			schema, err := parseSchema(text)
			if err != nil {
				return err
			}
			known[schema.fingerprint] = schema
		}
		return nil
	}
	return func(framed []byte) (Row, *avroType, error) {
		if len(framed) < 10 || framed[0] != 0xC3 || framed[1] != 0x01 {
			return nil, nil, fmt.Errorf("% .10x is not single-object framing", framed)
		}
		fingerprint := binary.LittleEndian.Uint64(framed[2:])
		if known[fingerprint] == nil {
			if err := Records(ctx, brokers, runsTopic, learn); err != nil {
				return nil, nil, err
			}
		}
		if known[fingerprint] == nil {
			return nil, nil, fmt.Errorf("no BEGIN marker in %s has a schema with the fingerprint %016x", runsTopic, fingerprint)
		}
		return known[fingerprint].decode(framed[10:])
	}
}
