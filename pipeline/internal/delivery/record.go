package delivery

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/state"
)

// record is what manifests keep of a sink, so that one which has lost its position is not taken for a new one.
type record struct {
	Start  string `json:"start,omitempty"`  // as it was when the sink was last seen with a position
	Served bool   `json:"served,omitempty"` // it has had a position
	Empty  bool   `json:"empty,omitempty"`  // it held no data before that

	// These are for a sink that cannot be compared.
	Whole *sink.Mark `json:"whole,omitempty"`  // its position when a baseline began to skip changes
	NetIn int64      `json:"net_in,omitempty"` // the repair that is to bring it those
}

// records are by the sinks' keys. Those of sinks that have left the configuration stay.
type records map[string]record

func recordsOf(m *state.Manifest) records {
	all := records{}
	if m != nil && m.Sinks != nil {
		_ = json.Unmarshal(m.Sinks, &all) // the manifest's checksum has passed
	}
	return all
}

// key tells a sink from one of the same name in another place.
func (s *Sink) key() string { return strings.TrimSpace(s.Name + " " + s.Place) }

// recall adds to a located sink's standing what is on record of it.
func (s *Sink) recall(last *state.Manifest) {
	s.record = recordsOf(last)[s.key()]
	// Data in a sink that was empty is ours, though no later run has seen its position.
	s.Served = s.record.Served || s.record.Empty && s.At.HasData && !s.Mirror
	s.Obeyed = s.record.Start
}

// note returns what the manifest of a new run keeps of the sink.
func (s *Sink) note(r record, m *state.Manifest) record {
	switch {
	case !s.located:
	case s.At.Run > 0:
		r.Start, r.Served = s.Start, true
		r.Empty = r.Empty || s.foundEmpty
	case !s.At.HasData:
		r.Empty = true
		if !r.Served {
			r.Start = s.Start
		}
	case !s.Served:
		r.Start, r.Empty = s.Start, false
	}
	if s.located {
		whole := s.Skipped()
		if m.Base == state.Baseline && s.keepsEvents() && s.At.Run > 0 {
			whole = cmp.Or(whole, new(s.At.Mark))
		}
		if whole == nil || r.NetIn <= s.At.Run || m.Base == state.Baseline {
			r.NetIn = 0
		}
		r.Whole = whole
	}
	if s.wantsNet {
		r.NetIn = m.Number
	}
	return r
}

// BeganEmpty reports whether all that the sink holds has come from this table.
func (s *Sink) BeganEmpty() bool { return s.record.Empty }

// Skipped returns where a changelog or folder was when a baseline began to skip
// changes that it still lacks, or nil.
func (s *Sink) Skipped() *sink.Mark {
	r := s.record
	switch {
	case !s.keepsEvents():
		return nil
	case r.NetIn > 0 && s.At.Run >= r.NetIn:
		return nil
	case s.foundEmpty:
		return s.crossed
	case r.Whole != nil && r.Whole.Run <= cmp.Or(s.At.Run, r.Whole.Run): // or it has been put back to before that
		return r.Whole
	}
	return s.crossed
}

// keepsEvents is true for a changelog or a folder that runs go to.
func (s *Sink) keepsEvents() bool { return !s.WholeTable && !s.Follower && s.Topic() == nil }

// AskForNet has the next run that is stored hold the sink back until it has what it has skipped.
// It reports whether such a run is needed.
func (s *Sink) AskForNet() bool {
	s.wantsNet = s.Skipped() != nil && s.record.NetIn == 0
	return s.wantsNet
}
