package delivery

import (
	"context"
	"slices"
	"sync"

	"github.com/fulldelta/fulldelta/publish"
)

// olderMarkers stands for those that a pass has not read. Its targets may ask for them at the same time.
type olderMarkers struct {
	mu  sync.Mutex
	all *Loader // nil until they are read
}

func (l *Loader) refreshForPass(ctx context.Context) error {
	if !l.Lazy {
		return l.Refresh(ctx)
	}
	spans, all, err := l.From.RecentSpans(ctx)
	if err != nil {
		return l.aboutTopic(err)
	}
	l.take(spans)
	switch {
	case all:
	case len(l.runs) == 0: // replays have come since the newest
		return l.Refresh(ctx)
	default:
		l.older = new(olderMarkers)
	}
	return nil
}

// reaching returns a loader that knows enough for a target: l, if the target just goes on from one of its runs.
func (l *Loader) reaching(ctx context.Context, s *Sink) (*Loader, error) {
	if l.older == nil {
		return l, nil
	}
	known := slices.ContainsFunc(l.runs, func(span publish.Span) bool { return span.Position == s.At.Mark })
	next, err := plan(s.Standing, l.offer())
	if known && err == nil && !next.whole {
		return l, nil
	}
	return l.withAllMarkers(ctx)
}

// withAllMarkers returns l, or a copy that has the older ones too and ends where l does.
func (l *Loader) withAllMarkers(ctx context.Context) (*Loader, error) {
	if l.older == nil {
		return l, nil
	}
	l.older.mu.Lock()
	defer l.older.mu.Unlock()
	if l.older.all != nil {
		return l.older.all, nil
	}
	spans, err := l.From.Spans(ctx)
	if err != nil {
		return nil, l.aboutTopic(err)
	}
	last := l.spans[len(l.spans)-1]
	for i, span := range slices.Backward(spans) {
		if span.Position == last.Position && slices.Equal(span.Ends, last.Ends) {
			spans = spans[:i+1]
			break
		}
	}
	all := *l
	all.take(spans)
	l.older.all = &all
	return &all, nil
}
