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
	if s.foundEmpty || r.NetIn > 0 && s.At.Run >= r.NetIn {
		r.Whole, r.NetIn = nil, 0
	}
	if m.Base == state.Baseline && !s.WholeTable && s.Topic() == nil && s.At.Run > 0 {
		r.Whole, r.NetIn = cmp.Or(r.Whole, new(s.At.Mark)), 0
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
	if s.foundEmpty || s.record.NetIn > 0 && s.At.Run >= s.record.NetIn {
		return nil
	}
	return s.record.Whole
}

// AskForNet has the next run that is stored hold the sink back until it has what it has skipped.
// It reports whether such a run is needed.
func (s *Sink) AskForNet() bool {
	s.wantsNet = s.Skipped() != nil && s.record.NetIn == 0
	return s.wantsNet
}
