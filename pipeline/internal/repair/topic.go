package repair

import (
	"cmp"
	"context"
	"errors"

	"github.com/google/uuid"

	"github.com/fulldelta/fulldelta/comparer"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/internal/stream"
	"github.com/fulldelta/fulldelta/pipeline/internal/archive"
	"github.com/fulldelta/fulldelta/pipeline/internal/delivery"
	"github.com/fulldelta/fulldelta/pipeline/internal/rows"
	"github.com/fulldelta/fulldelta/publish"
	"github.com/fulldelta/fulldelta/schemas"
	"github.com/fulldelta/fulldelta/state"
)

// topicRepair is the repair of a table's topic.
type topicRepair struct {
	repairer
	sink    *delivery.Sink
	archive *archive.Archive
}

func (r repairer) topicRepair(s *delivery.Sink) topicRepair { return topicRepair{r, s, r.Set.Archive} }

func (r topicRepair) do(ctx context.Context, survey *publish.Survey) (Mended, error) {
	m, err := r.try(ctx, survey)
	if errors.Is(err, sink.ErrRepair) && !survey.Anew { // only the fold has shown that markers are missing
		survey, err = r.survey(ctx, true)
		if err != nil {
			return m, err
		}
		m, err = r.try(ctx, survey)
	}
	if err == nil && !r.DryRun {
		r.sink.Down = nil
		err = r.sink.Locate(ctx)
	}
	return m, errMoved(err)
}

func (r topicRepair) survey(ctx context.Context, distrust bool) (*publish.Survey, error) {
	known, err := r.Set.Runs(ctx)
	if err != nil {
		return nil, err
	}
	return publish.NewSurvey(ctx, r.sink.Topic(), known, distrust)
}

func (r topicRepair) try(ctx context.Context, survey *publish.Survey) (m Mended, err error) {
	if survey.Anew {
		m.Note = "markers made anew"
	}
	if survey.Lost {
		m.Note, m.Inserts = "records were lost: every row sent again", r.archive.Latest().Rows
	}
	if r.DryRun {
		return r.preview(ctx, survey, m)
	}
	sound, err := r.catchUp(ctx, survey)
	if err != nil {
		return m, err
	}
	now, err := r.survey(ctx, false)
	if err != nil {
		return m, err
	}
	if r.overtaken(now, sound) {
		return m, sink.ErrMoved
	}
	d, err := r.sendDifference(ctx, now, !sound)
	m.Counts = m.Plus(d.Counts)
	return m, err
}

// overtaken reports whether another process has begun a delivery since catchUp.
// Its records would pass for damage, and it would be cut while they are being sent.
func (r topicRepair) overtaken(now *publish.Survey, sound bool) bool {
	newest := r.archive.Latest().Number
	if now.Highest > newest {
		return true
	}
	if n := len(now.Spans); sound && n > 0 {
		last := now.Spans[n-1]
		return now.At.Open != nil || !last.Closed || last.Run.Number > newest
	}
	return false
}

func (r topicRepair) preview(ctx context.Context, survey *publish.Survey, m Mended) (Mended, error) {
	d, err := r.compare(ctx, survey.Spans, func(schemas.Change) error { return nil })
	if err != nil {
		return m, err
	}
	if survey.Lost {
		m.Deletes = d.Deletes
	} else {
		m.Counts = d.Counts
	}
	if pending := r.archive.Latest().Number - survey.At.Run; !survey.Anew && pending > 0 {
		m.Note = "this includes the runs that are pending"
		return m, nil
	}
	_, err = r.Guard(d, r.archive.Latest().Rows)
	return m, err
}

// catchUp gives the topic markers that can be trusted, and then the retained runs, one by one.
// It reports whether that has brought it to the newest.
func (r topicRepair) catchUp(ctx context.Context, survey *publish.Survey) (sound bool, err error) {
	if survey.Lost {
		return true, r.sendSnapshot(ctx, survey)
	}
	if survey.Anew {
		held, err := r.heldRun(ctx, survey.Spans)
		if err != nil {
			return false, err
		}
		if err := survey.Adopt(ctx, held); err != nil {
			return false, err
		}
	}
	_, err = r.Set.Ask(ctx, r.sink)
	if err == nil {
		err = r.Set.Sender.CatchUp(ctx, r.sink)
	}
	if errors.Is(err, fault.ErrRefused) {
		r.Log.Warn("going past a run that the sink cannot take", "sink", r.sink.Name, "cause", err.Error())
	}
	if errors.Is(err, sink.ErrRepair) || errors.Is(err, fault.ErrRefused) {
		return false, nil
	}
	return err == nil, err
}

// heldRun returns the newest run that the records name, if they add up to its snapshot.
func (r topicRepair) heldRun(ctx context.Context, spans []publish.Span) (*sink.Run, error) {
	m, err := r.archive.Run(ctx, spans[0].Run.Number)
	if m == nil {
		return nil, err
	}
	held, err := r.sink.Topic().Fold(ctx, spans, r.SkipForeign, r.archive.Sorter.Fold)
	if err != nil {
		return nil, err
	}
	errOther := errors.New("other rows")
	err = schemas.Each(ctx, rows.Checked(held, &m.Run, func(int64) error { return errOther }), func(schemas.Row) error { return nil })
	if errors.Is(err, errOther) {
		return nil, nil
	}
	return new(r.archive.Events(sink.Mode{Silent: true}, m)), err
}

// sendSnapshot sends every row under a new run's number, so that "load" and consumers see it as news.
func (r topicRepair) sendSnapshot(ctx context.Context, survey *publish.Survey) error {
	if err := survey.Adopt(ctx, nil); err != nil {
		return err
	}
	mode := sink.Mode{Snapshot: true, Repair: true}
	if err := r.sink.CheckFit(ctx, &sink.Delivery{Mode: mode, Runs: []sink.Run{r.archive.Events(mode, r.archive.Latest())}}); err != nil {
		return err
	}
	draft := r.archive.BeginRepair(uuid.NewString())
	defer draft.Abort(ctx)
	stored, err := commit(ctx, r.Set, draft, nil)
	if err != nil {
		return err
	}
	return r.sink.Send(ctx, r.Progress, sink.Delivery{Mode: mode, After: survey.At, Runs: []sink.Run{r.archive.Events(mode, stored)}})
}

// sendDifference stores what the topic lacks as a run, and sends that. A topic that
// has no place among the runs gets one even if it lacks nothing.
func (r topicRepair) sendDifference(ctx context.Context, survey *publish.Survey, always bool) (sink.Difference, error) {
	last := r.archive.Latest()
	limits, err := r.sink.Prepare(ctx, last.Table, false)
	if err != nil {
		return sink.Difference{}, err
	}
	draft, fits := r.archive.BeginRepair(uuid.NewString()), limits.Gate(&last.Run)
	defer draft.Abort(ctx)
	d, err := r.compare(ctx, survey.Spans, func(c schemas.Change) error {
		if err := fits(c); err != nil {
			return err
		}
		return draft.Add(ctx, c)
	})
	if err != nil || d.Total() == 0 && !always {
		return d, err
	}
	approved, err := r.Guard(d, last.Rows)
	if err != nil {
		return d, err
	}
	if survey.At.Open != nil {
		if err := survey.Abandon(ctx); err != nil {
			return d, err
		}
	}
	stored, err := commit(ctx, r.Set, draft, approved)
	if err != nil {
		return d, err
	}
	mode := sink.Mode{Repair: true}
	return d, r.sink.Send(ctx, r.Progress, sink.Delivery{Mode: mode, After: survey.At, Runs: []sink.Run{r.archive.Events(mode, stored)}})
}

func (r topicRepair) compare(ctx context.Context, spans []publish.Span, each func(schemas.Change) error) (sink.Difference, error) {
	return r.compareTopic(ctx, r.sink.Topic(), spans, r.archive.Latest(), each)
}

// compareTopic passes to each the changes that turn what the spans add up to into m's snapshot.
func (t Table) compareTopic(ctx context.Context, topic *publish.Topic, spans []publish.Span, m *state.Manifest, each func(schemas.Change) error) (sink.Difference, error) {
	held, err := topic.Fold(ctx, spans, t.SkipForeign, t.Set.Archive.Sorter.Fold)
	if err != nil {
		return sink.Difference{}, err
	}
	var newest schemas.Run
	for _, span := range spans {
		if span.Run.Number >= newest.Number {
			newest = span.Run
		}
	}
	stored, err := t.Set.Archive.Snapshot(ctx, m)
	if err != nil {
		return sink.Difference{}, errors.Join(err, held.Close())
	}
	held = carried(held, cmp.Or(newest.Table, m.Table), m.Table)
	return difference(ctx, comparer.Diff(held, t.Progress.Comparing(stored, m.Rows), comparer.Rules{}), m.Table, each)
}

func difference(ctx context.Context, changes *comparer.Changes, schema *schemas.Table, each func(schemas.Change) error) (d sink.Difference, err error) {
	codec := schemas.NewCodec(schema)
	err = schemas.Each(ctx, changes, func(c schemas.Change) error {
		d.Note(codec, c)
		return each(c)
	})
	d.Had, _ = changes.Rows()
	return d, err
}

// carried returns rows in a later schema. One that does not fit it keeps only its key, as it is to be replaced anyway.
func carried(held rows.Stream, from, to *schemas.Table) rows.Stream {
	if from.Equal(to) {
		return held
	}
	key := &schemas.Table{}
	for i, at := range from.Key {
		key.Columns, key.Key = append(key.Columns, from.Columns[at]), append(key.Key, i)
	}
	convert, toKey, fromKey := from.Converter(to), from.Converter(key), key.Converter(to)
	return stream.Map(held, func(r schemas.Row) (schemas.Row, error) {
		if len(r.Value) == 0 {
			return r, nil
		}
		if whole, err := convert(r.Value); err == nil {
			return whole, nil
		}
		r, err := toKey(r.Value)
		if err != nil {
			return r, err
		}
		return fromKey(r.Value)
	})
}
