package scaffold

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/fulldelta/fulldelta/internal/source/file"
)

// mark is a text in a column.
type mark struct {
	column int
	text   string
}

// skips are the marks of rows that are not data.
type skips []mark

// findSkips looks for a first row of units, and for rows of totals.
func findSkips(ctx context.Context, survey *file.Survey) (skips, error) {
	if survey.Typed {
		return nil, nil
	}
	s := skipSearch{totals: map[mark]int{}, data: map[mark]bool{}, numbers: make([]int, len(survey.Columns)), texts: make([]int, len(survey.Columns))}
	if err := survey.Rows(ctx, s.see); err != nil {
		return nil, err
	}
	return s.found(), nil
}

// skipSearch is what a file's rows have shown so far.
type skipSearch struct {
	rows           int
	first          [][]byte
	numbers, texts []int // in each column, below the first row and near it

	totals map[mark]int  // the rows with such a label, and otherwise only amounts
	data   map[mark]bool // another row has the label too
	last   *mark         // the last row's, if it is among totals
}

// unitRows is how many rows show that a column holds numbers.
const unitRows = 100

func (s *skipSearch) see(cells [][]byte) bool {
	s.rows++
	s.last = nil
	for i, cell := range cells {
		text := bytes.TrimSpace(cell)
		switch {
		case s.rows == 1:
			s.first = append(s.first, bytes.Clone(text))
		case s.rows > unitRows || len(text) == 0:
		case file.IsAmount(text):
			s.numbers[i]++
		default:
			s.texts[i]++
		}
		isLabel := i < maxTogether && file.IsTotalLabel(text)
		if isLabel || i == 0 && len(text) == 0 && s.rows > 1 {
			s.seeLabel(mark{i, string(text)}, cells)
		}
	}
	return true
}

func (s *skipSearch) seeLabel(label mark, cells [][]byte) {
	if !file.AddsUp(cells, label.column) {
		s.data[label] = true
		return
	}
	s.totals[label]++
	s.last = &label
}

func (s *skipSearch) found() (found skips) {
	for label, n := range s.totals {
		// One row amid the others may be a firm called Total, and several without a first cell are data.
		isLast := s.last != nil && *s.last == label
		likely := isLast || n > 1 || strings.HasPrefix(label.text, "*")
		if label.text == "" {
			likely = isLast && n == 1 && s.rows > 2
		}
		if likely && !s.data[label] && n < s.rows {
			found = append(found, label)
		}
	}
	if slices.ContainsFunc(s.first, file.IsAmount) {
		return found
	}
	for i, text := range s.first {
		if s.numbers[i] > 0 && s.texts[i] == 0 && file.IsUnit(text) {
			return append(found, mark{i, string(text)})
		}
	}
	return found
}

// without returns the survey less the rows that are skipped.
func (s skips) without(survey *file.Survey) *file.Survey {
	rest := *survey
	rest.Rows = func(ctx context.Context, visit func([][]byte) bool) error {
		return survey.Rows(ctx, func(cells [][]byte) bool {
			skipped := slices.ContainsFunc(s, func(m mark) bool { return string(bytes.TrimSpace(cells[m.column])) == m.text })
			return skipped || visit(cells)
		})
	}
	return &rest
}

func (s skips) setting(survey *file.Survey) string {
	texts := map[int][]string{}
	for _, m := range s {
		texts[m.column] = append(texts[m.column], m.text)
	}
	var entries []string
	for _, i := range slices.Sorted(maps.Keys(texts)) {
		slices.Sort(texts[i])
		entries = append(entries, name(survey.Columns[i].Name)+": "+list(texts[i]))
	}
	return "skip_rows: {" + strings.Join(entries, ", ") + "}"
}
