package csv

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/fulldelta/fulldelta/internal/source/file"
	"github.com/fulldelta/fulldelta/schemas"
)

// What a reading can have left out of a file, as Past.Dropped lists it. These words are stored.
const (
	droppedPadding = "padding"
	droppedRules   = "rules"

	notDropped = "kept" // padding, in a table with masks
)

// Past is what a table's last run made of its files. Padding and rules are left out only where that
// changes no stored row: if the last run left them out too, or its snapshot holds none.
// It serves one read, of one file or of several at a time.
type Past struct {
	LastDropped string // what Dropped returned for the last run; empty if that is not known

	// Table and Snapshot are the last run's, or nil if there is none. The rows are read at most once, and only if it matters.
	Table    *schemas.Table
	Snapshot func(context.Context) (schemas.Stream[schemas.Row], error)

	Masked bool // the snapshot may hide the padding that it holds

	Log *slog.Logger

	mu      sync.Mutex
	held    *held // nil until the snapshot is read
	dropped []string
	warned  []string
}

// held is what a snapshot has of all that a reading may leave out.
type held struct {
	spaces     bool // most of some column's texts start with a space
	anySpace   bool // some text does
	padding    bool // most of some column's texts start or end with one
	anyPadding bool // some text does
	rule       bool
}

// Dropped lists what has been left out of the files that were read.
func (p *Past) Dropped() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return strings.Join(slices.Sorted(slices.Values(p.dropped)), ".")
}

func (p *Past) didDrop(what string) bool {
	return slices.Contains(strings.Split(p.LastDropped, "."), what)
}

// drops decides whether something is left out, and notes it if so.
func (p *Past) drops(ctx context.Context, what string, holds func(held) bool) (bool, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if what == droppedPadding && p.didDrop(notDropped) && !p.didDrop(what) {
		return false, nil
	}
	if p.Table != nil && !p.didDrop(what) {
		if err := p.look(ctx); err != nil || holds(*p.held) {
			return false, err
		}
	}
	p.note(what)
	return true, nil
}

func (p *Past) note(what string) {
	if !slices.Contains(p.dropped, what) {
		p.dropped = append(p.dropped, what)
	}
}

// keepPadding warns of padding that stays. Where masks may hide it, the next run is told.
func (p *Past) keepPadding(path string) {
	p.Warn(keptPadding, path)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.Masked {
		p.note(notDropped)
	}
}

// Warn gives each warning once in a read, of however many files. A nil Past gives none.
func (p *Past) Warn(message, path string, attrs ...any) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.Log != nil && !slices.Contains(p.warned, message) {
		p.warned = append(p.warned, message)
		p.Log.Warn(message, append([]any{"file", path}, attrs...)...)
	}
}

func (p *Past) look(ctx context.Context) error {
	if p.held != nil {
		return nil
	}
	rows, err := p.Snapshot(ctx)
	if err != nil {
		return err
	}
	codec, count := schemas.NewCodec(p.Table), census{columns: p.Table.Columns, tallies: make([]tally, len(p.Table.Columns))}
	err = schemas.Each(ctx, rows, func(row schemas.Row) error {
		values, err := codec.Decode(row.Value)
		if err == nil {
			count.see(values)
		}
		return err
	})
	if err != nil {
		return err
	}
	p.held = count.held()
	return nil
}

// census counts the padding and the rules in a snapshot.
type census struct {
	columns []schemas.Column
	tallies []tally // one for each
	rule    bool
	texts   pieces // of a row
}

type tally struct{ filled, spaced, padded int64 }

func (c *census) see(values []schemas.Value) {
	c.texts.reset()
	typed := false
	for i, v := range values {
		if v.Null || c.columns[i].Type.Kind != schemas.String {
			typed = typed || !v.Null
			continue
		}
		c.texts.add(v.Bytes)
		c.tallies[i].see(v.Bytes)
	}
	// The cell that made it a rule may be in a column that is not read.
	c.rule = c.rule || !typed && isRule(&c.texts, ruleLength-1)
}

func (t *tally) see(text []byte) {
	if len(text) == 0 {
		return
	}
	t.filled++
	if text[0] == ' ' {
		t.spaced++
	}
	if len(file.Trim(text)) < len(text) {
		t.padded++
	}
}

func (c *census) held() *held {
	h := &held{rule: c.rule}
	for _, t := range c.tallies {
		h.spaces = h.spaces || t.spaced*2 > t.filled
		h.anySpace = h.anySpace || t.spaced > 0
		h.padding = h.padding || t.padded*2 > t.filled
		h.anyPadding = h.anyPadding || t.padded > 0
	}
	return h
}
