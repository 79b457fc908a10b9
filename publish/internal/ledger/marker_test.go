package ledger

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/schemas"
)

// Markers of format 1, which every later version must still read.
const (
	beginText = `{"status":"BEGIN","fulldelta":1,"run":2,"run_id":"b","kind":"run","offsets":[3,0],"follows":1,"from_run":2,` +
		`"time":"2026-03-01T00:00:00Z","producer":{"id":7,"epoch":0},"format":"envelope","tombstones":true,` +
		`"encodings":[{"from_run":2,"table":{"namespace":"n","columns":[{"name":"id","field":"id","type":"long"}],"key":[0]}}]}`
	endText = `{"status":"END","fulldelta":1,"run":2,"run_id":"b","kind":"run","offsets":[4,0],"begin":2,"inserts":1,"rows":4,` +
		`"checksum":"000102030405060708090a0b0c0d0e0f","position":{"run":2,"run_id":"b"}}`
)

func edited(text, from, to string) string { return strings.Replace(text, from, to, 1) }

var samples = map[string]error{
	beginText: nil,
	endText:   nil,
	edited(endText, `"rows"`, `"unknown":1,"rows"`):   nil,
	edited(endText, `"fulldelta":1`, `"fulldelta":2`): fault.ErrDamaged,
	``:                                 errForeign,
	`null`:                             errForeign,
	`{"status":"END"}`:                 errForeign,
	beginText[:100]:                    errForeign,
	edited(endText, `[4,0]`, `[]`):     errForeign,
	edited(endText, `[4,0]`, `[4,-1]`): errForeign,
	edited(endText, `0e0f`, ``):        errForeign,
	edited(beginText, `"key":[0]`, `"key":[1]`):         errForeign,
	edited(beginText, `"table"`, `"other"`):             errForeign,
	edited(beginText, `"encodings"`, `"other"`):         errForeign,
	edited(beginText, `"envelope"`, `"json"`):           errForeign,
	edited(beginText, `"type":"long"`, `"type":"what"`): errForeign,
}

func TestParse(t *testing.T) {
	for text, want := range samples {
		if _, _, err := parse([]byte(text)); !errors.Is(err, want) {
			t.Errorf("got %v, want %v, for %s", err, want, text)
		}
	}
}

// FuzzParse checks that whatever passes for a marker can be worked from, and written again.
func FuzzParse(f *testing.F) {
	for text := range samples {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		begin, end, err := parse(value)
		if err != nil {
			if begin != nil || end != nil || !errors.Is(err, errForeign) && !errors.Is(err, fault.ErrDamaged) {
				t.Fatalf("got %v, %v and %v", begin, end, err)
			}
			return
		}
		var marker any = end
		var offsets []int64
		if begin == nil {
			offsets = end.Offsets
		} else {
			marker, offsets = begin, begin.Offsets
			if _, err := schemas.NewEventCodec(begin.Encoding(begin.Run).Table, begin.Format); err != nil {
				t.Fatal(err)
			}
		}
		if slices.Min(offsets) < 0 {
			t.Fatalf("the offsets are %v", offsets)
		}
		text, err := json.Marshal(marker)
		if err != nil {
			t.Fatal(err)
		}
		if again, _, err := parse(text); err != nil || (again == nil) != (begin == nil) {
			t.Fatalf("%s is read as %v, %v", text, again, err)
		}
	})
}
