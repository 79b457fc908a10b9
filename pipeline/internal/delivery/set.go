package delivery

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/schemas"
	"github.com/fulldelta/fulldelta/state"
)

// Set is the sinks that a table's runs go to. It is what a capture asks about them.
type Set struct {
	Sender
	Sinks []*Sink
}

// Locate asks every sink where it is, and refuses to go on if one holds
// what the state cannot explain, unless a baseline is to put an end to that.
func (set *Set) Locate(ctx context.Context, baseline bool) error {
	for _, s := range set.Sinks {
		_, err := set.Ask(ctx, s)
		if baseline && isAstray(err) {
			s.skipped, err = true, s.abandon(ctx)
		}
		if err := s.failed(err); err != nil {
			return err
		}
		if baseline && s.Down != nil {
			return fmt.Errorf("a baseline must be numbered past every sink; %w", s.Down)
		}
	}
	return nil
}

// Reached returns the highest run that any sink has a part of.
func (set *Set) Reached() (run int64) {
	for _, s := range set.Sinks {
		run = max(run, s.reached)
	}
	return run
}

// Check learns the sinks' limits, and changes nothing.
func (set *Set) Check(ctx context.Context, schema *schemas.Table) error {
	return set.prepare(ctx, schema, true)
}

// Gates returns each sink's check of a run's changes.
func (set *Set) Gates(run *schemas.Run) (gates []func(schemas.Change) error) {
	for _, s := range set.Sinks {
		gates = append(gates, s.limits.Gate(run))
	}
	return gates
}

// Ready is the last step before a commit: it creates what the sinks lack. It
// adds what is known of them to the manifest.
func (set *Set) Ready(ctx context.Context, m *state.Manifest) error {
	if err := set.prepare(ctx, m.Table, false); err != nil {
		return err
	}
	m.Limits = map[string]json.RawMessage{}
	for _, s := range set.Sinks {
		limits, err := json.Marshal(s.limits)
		if err != nil {
			return err
		}
		s.skipped, m.Limits[s.Name] = false, limits
	}
	return nil
}

// prepare lets the last run's limits stand in for a sink that is down,
// provided that they were for the same schema.
func (set *Set) prepare(ctx context.Context, schema *schemas.Table, dry bool) (err error) {
	for _, s := range set.Sinks {
		if s.Down == nil {
			s.limits, err = s.Prepare(ctx, schema, dry)
			if err := s.failed(err); err != nil {
				return err
			}
		}
		if s.Down == nil {
			continue
		}
		last := set.Archive.Latest()
		if last == nil || !last.Table.Equal(schema) || json.Unmarshal(last.Limits[s.Name], &s.limits) != nil {
			// Without its mark, or the read would be retried for the sink's sake.
			return fmt.Errorf("%s; nothing was stored, as it is not known whether the sink can take this table", s.Down.Error())
		}
	}
	return nil
}

// CatchUp delivers what is pending before a capture. It leaves out the sinks that
// keep one delivery only, or the new run would wipe the pending ones.
func (set *Set) CatchUp(ctx context.Context) error {
	return set.deliver(ctx, slices.DeleteFunc(slices.Clone(set.Sinks), func(s *Sink) bool { return s.LastRunOnly }))
}

// Deliver brings each sink that is up to the newest run.
func (set *Set) Deliver(ctx context.Context) error { return set.deliver(ctx, set.Sinks) }

func (set *Set) deliver(ctx context.Context, sinks []*Sink) error {
	var errs []error
	for _, s := range sinks {
		if s.Down == nil && !s.skipped {
			err := s.feed(ctx, set.Progress, func(*sink.Delivery) (*sink.Delivery, error) { return set.Pending(ctx, s) })
			errs = append(errs, s.failed(err))
		}
	}
	return errors.Join(errs...)
}

// LeftBehind reports the sinks that are down.
func (set *Set) LeftBehind() error {
	var errs []error
	for _, s := range set.Sinks {
		if s.Down != nil {
			errs = append(errs, fmt.Errorf("%w; the changes are stored, and the next run delivers them", s.Down))
		}
	}
	return errors.Join(errs...)
}

// NeededFrom returns the oldest run that a sink may still need, or 0 if there are no sinks.
func (set *Set) NeededFrom() (oldest int64) {
	for _, s := range set.Sinks {
		needed := s.At.Run + 1 // 1 for a sink that never answered
		if s.At.Open != nil {
			needed = min(needed, s.At.Open.From)
		}
		if oldest == 0 || needed < oldest {
			oldest = needed
		}
	}
	return oldest
}
