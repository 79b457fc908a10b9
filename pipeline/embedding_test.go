package pipeline_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"math"
	"runtime"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/fulldelta/fulldelta/internal/dev/testenv"
	"github.com/fulldelta/fulldelta/pipeline"
)

type adder = func(...any) error

// programSite has a source with the key id, and a column v of that type.
func programSite(t *testing.T, kind string, read func(context.Context, adder) error) *site {
	s := csvSite(t)
	s.table = "source: {program: own}"
	s.sources = map[string]pipeline.Source{"own": {Columns: []pipeline.Column{{Name: "id", Type: "int"}, {Name: "v", Type: kind}}, Key: []string{"id"}, Read: read}}
	return s
}

func TestAProgramsValuesArriveExactlyOrNotAtAll(t *testing.T) {
	t.Parallel()
	noon := time.Date(2026, 3, 1, 12, 0, 0, 5000, time.FixedZone("", 3600))
	for i, c := range []struct {
		kind          string
		value         any
		want, refusal string
	}{
		{kind: "string", value: " a\x00 ", want: " a\x00 "},
		{kind: "string", value: "", want: ""},
		{kind: "string", value: sql.NullString{}, want: "<nil>"},
		{kind: "string", value: "\xff", refusal: "not valid UTF-8"},
		{kind: "long", value: new(int64(math.MinInt64)), want: "-9223372036854775808"},
		{kind: "long", value: (*int)(nil), want: "<nil>"},
		{kind: "long", value: 1.5, refusal: "1.5"},
		{kind: "int", value: int64(1) << 31, refusal: "2147483648"},
		{kind: "int", value: struct{}{}, refusal: "unsupported type"},
		{kind: "boolean", value: true, want: "true"},
		{kind: "float", value: float32(0.1), want: fmt.Sprint(float64(float32(0.1)))},
		{kind: "float", value: 0.123456789012, refusal: "0.123456789012"},
		{kind: "double", value: math.MaxFloat64, want: fmt.Sprint(math.MaxFloat64)},
		{kind: "double", value: math.Inf(1), want: "+Inf"},
		{kind: "decimal(6,3)", value: "1.234", want: "1.234"},
		{kind: "decimal(6,2)", value: 1.234, refusal: "1.234"},
		{kind: "bytes", value: []byte(`\x00`), want: `\x00`},
		{kind: "bytes", value: []byte{}, want: ""},
		{kind: "bytes", value: []byte(nil), want: "<nil>"},
		{kind: "uuid", value: uuid.Max, want: uuid.Max.String()},
		{kind: "timestamptz", value: noon, want: "2026-03-01T11:00:00.000005Z"},
		{kind: "timestamp", value: noon, want: "2026-03-01T12:00:00.000005"},
		{kind: "timestamp", value: noon.Add(1), refusal: "finer than a microsecond"},
		{kind: "time", value: noon, want: "12:00:00.000005"},
		{kind: "date", value: time.Date(2026, 3, 1, 0, 0, 0, 0, noon.Location()), want: "2026-03-01"},
		{kind: "date", value: noon, refusal: "has a time of day"},
	} {
		t.Run(fmt.Sprint(i, c.kind), func(t *testing.T) {
			s := programSite(t, c.kind, func(_ context.Context, add adder) error { return add(1, c.value) })
			if s.kafka = "partitions: 1"; c.refusal != "" {
				s.refuses(pipeline.ExitRefused, `key 1, column "v"`, c.refusal)
			} else {
				equal(t, fmt.Sprint(s.run("c 1")[0].After["v"]), c.want)
			}
		})
	}
}

func TestAProgramThatFailsDeletesNothing(t *testing.T) {
	read := func(add adder) error {
		runtime.LockOSThread() // as some clients must
		defer runtime.UnlockOSThread()
		return errors.Join(add(2, "b"), add(1, "a"))
	}
	s := programSite(t, "string", func(_ context.Context, add adder) error { return read(add) })
	s.table += ", rename: {v: w}"
	equal(t, s.run("c 1", "c 2")[0].After, testenv.Row{"id": int64(1), "w": "a"})

	read = func(add adder) error { return errors.Join(add(1, "a"), io.EOF) }
	s.refuses(pipeline.ExitFailed, `source "own": EOF`)
	read = func(add adder) error {
		_, _ = add(2), add(1, "a")
		return nil
	}
	s.refuses(pipeline.ExitRefused, "1 values for its 2 columns")

	read = func(add adder) error {
		defer runtime.Goexit()
		return add(1, "a")
	}
	s.refuses(pipeline.ExitFailed, "did not return")

	ctx, cancel := context.WithCancel(t.Context())
	read = func(add adder) error {
		defer cancel()
		return add(1, "a")
	}
	_, err := s.open().Run(ctx, pipeline.RunOptions{})
	fails(t, err, pipeline.ExitInterrupted)

	s.sources["own"].Columns[1].Type = "varchar"
	s.refuses(pipeline.ExitConfig, `unknown type "varchar"`)
	s.sources = nil
	s.refuses(pipeline.ExitConfig, `no source "own"`)
	equal(t, s.folded(s.topic()), "1,<nil> 2,<nil>")
}

func TestAProgramInPlaceOfATableIsAnEdit(t *testing.T) {
	s := postgresSite(t, "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
	s.run("c 1", "c 2")
	s.table, s.sources = "source: {program: t}", map[string]pipeline.Source{"t": {Columns: []pipeline.Column{{Name: "id", Type: "int"}}, Key: []string{"id"},
		Read: func(_ context.Context, add adder) error { return add(1) }}}
	s.refuses(pipeline.ExitRefused, "has been edited")
}

func TestAProgramMayGiveMoreRowsThanFitInMemory(t *testing.T) {
	s := programSite(t, "string", func(_ context.Context, add adder) (err error) {
		for id := 100_000; id > 0 && err == nil; id-- {
			err = add(id, fmt.Sprintf("%0100d", id))
		}
		return err
	})
	s.top, s.brokers = "memory: 8MiB", nil
	r, err := s.try(pipeline.RunOptions{})
	must(t, err)
	equal(t, r.Inserts, 100_000)
}

func TestDecoderAgreesWithTail(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"envelope", "flat"} {
		t.Run(format, func(t *testing.T) {
			s := csvSite(t)
			if s.kafka = "partitions: 1, format: " + format; format == "flat" {
				s.registry = testenv.Registry(t)
			}
			decoder, err := s.open().Decoder("t")
			must(t, err)
			for _, file := range []string{"id,v\n1,a\n2,b\n", "id,v,w\n1,a,new\n"} {
				s.write("t.csv", file)
				s.run(anything)
				_, err := s.open().Replay(t.Context(), pipeline.ReplayOptions{Table: "t", Snapshot: true})
				must(t, err)
				var got, want []pipeline.Event
				must(t, s.open().Tail(t.Context(), pipeline.TailOptions{Table: "t"}, func(e pipeline.Event) error {
					if e.Place, e.Replay = nil, false; e.Tombstone {
						e.ID = ""
					}
					want = append(want, e)
					return nil
				}))
				must(t, testenv.Records(t.Context(), s.brokers, s.topic(), func(r *kgo.Record) error {
					e, err := decoder.Decode(t.Context(), r.Key, r.Value)
					got = append(got, e)
					return err
				}))
				if diff := gocmp.Diff(want, got, cmpopts.IgnoreUnexported(pipeline.Event{}, pipeline.Cell{})); diff != "" || len(got) < 4 {
					t.Fatalf("%d events (-want +got)\n%s", len(got), diff)
				}
			}
			_, err = decoder.Decode(t.Context(), []byte("key"), []byte("value"))
			fails(t, err, pipeline.ExitDamaged, "none of the schemas")
		})
	}
}
