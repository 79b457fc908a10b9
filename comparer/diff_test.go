package comparer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/fulldelta/fulldelta/schemas"
)

// drain lists what s yields, and checks that its end or its error is final.
func drain[T any](t *testing.T, s schemas.Stream[T]) (string, error) {
	t.Helper()
	var text strings.Builder
	for {
		v, ok, err := s.Next(t.Context())
		if ok {
			fmt.Fprintf(&text, "%s", any(v))
			continue
		}
		if _, ok, again := s.Next(t.Context()); ok || !errors.Is(again, err) {
			t.Errorf("after %v, Next gave %t, %v", err, ok, again)
		}
		return text.String(), err
	}
}

func failing(text string) *source {
	s := parse(text)
	s.err = io.EOF // as a driver reports a lost connection
	return s
}

func checkOutcome(t *testing.T, got string, err error, want, wantErr string) {
	t.Helper()
	if got != want || (err == nil) != (wantErr == "") || err != nil && !strings.Contains(err.Error(), wantErr) {
		t.Errorf("got %s, %v; want %s, %q", got, err, want, wantErr)
	}
}

func TestDiff(t *testing.T) {
	for name, c := range map[string]struct {
		old, current *source
		want, err    string
	}{
		"nothing":               {parse(""), parse(""), "", ""},
		"each kind":             {parse("a=1 b=1 c=1"), parse("a=1 b=2 d=1"), "{b 1 2}{c 1 }{d  1}", ""},
		"empty key":             {parse("=1"), parse("=2"), "{ 1 2}", ""},
		"current fails at once": {parse("a=1"), failing(""), "", "EOF"},
		"current fails later":   {parse("a=1 b=1"), failing("a=1"), "", "EOF"},
		"old fails":             {failing("a=1"), parse("a=1 b=1"), "", "EOF"},
		"current descends":      {parse("b=1 c=1"), parse("b=1 a=1"), "", "out of order"},
		"a row comes late":      {parse("a=1 b=1"), parse("b=1 a=1"), "{a 1 }", "out of order"},
		"old descends":          {parse("b=1 a=1"), parse("b=1"), "", "out of order"},
		"current repeats":       {parse("a=1 b=1"), parse("a=1 a=1"), "", "appears twice"},
		"old repeats":           {parse("a=1 a=1"), parse("a=1"), "", "old rows hold"},
		"current lacks a value": {parse("a=1"), parse("a="), "", "no value"},
		"old lacks a value":     {parse("a="), parse("a=1"), "", "no value"},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := drain(t, Diff(c.old, c.current, Rules{}))
			checkOutcome(t, got, err, c.want, c.err)
		})
	}
}

func TestLastAndUnique(t *testing.T) {
	for name, c := range map[string]struct {
		stream    rowStream
		want, err string
	}{
		"last wins":          {Last(parse("=0 a=1 a=2 b=1 b= c= c=3 d=")), "{ 0}{a 2}{c 3}", ""},
		"last of nothing":    {Last(parse("")), "", ""},
		"last is not known":  {Last(failing("a=1 b=1")), "{a 1}", "EOF"},
		"last of disorder":   {Last(parse("b=1 a=1")), "", "out of order"},
		"unique":             {Unique(parse("=0 a=1 b=")), "{ 0}{a 1}{b }", ""},
		"unique fails":       {Unique(failing("a=1")), "{a 1}", "EOF"},
		"unique of disorder": {Unique(parse("b=1 a=1")), "{b 1}", "out of order"},
		"unique of a repeat": {Unique(parse("=1 =1 a=1")), "{ 1}", "appears twice"},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := drain(t, c.stream)
			checkOutcome(t, got, err, c.want, c.err)
		})
	}
}

func TestDuplicateErrorKeepsItsRow(t *testing.T) {
	in := parse("a=1 a=2")
	_, err := collect(Unique(in))
	clear(in.row.Value)
	if d, ok := errors.AsType[*DuplicateError](err); !ok || string(d.Row.Key)+string(d.Row.Value) != "a2" {
		t.Errorf("got %#v", err)
	}
}

func TestDiffClosesBothInputs(t *testing.T) {
	old, current := &source{closeErr: io.ErrClosedPipe}, &source{closeErr: io.ErrShortWrite}
	err := Diff(Last(old), Unique(current), Rules{}).Close()
	if old.closed != 1 || current.closed != 1 || !errors.Is(err, old.closeErr) || !errors.Is(err, current.closeErr) {
		t.Errorf("closed %d and %d times with %v", old.closed, current.closed, err)
	}
}

func TestCancelledDiffYieldsNoDelete(t *testing.T) {
	for name, rows := range map[string]int{"the input goes on": 100_000, "the input ends quietly": 11} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			current := at(10, cancel, generated(rows, sequentialKey))
			_, ok, err := Diff(generated(100_000, sequentialKey), current, Rules{}).Next(ctx)
			if ok || !errors.Is(err, context.Canceled) || current.read > 2000 {
				t.Errorf("got %t, %v after %d rows", ok, err, current.read)
			}
		})
	}
}
