package file

import (
	"bytes"
	"regexp"
	"slices"
)

var (
	amount     = regexp.MustCompile(`^[-(]?\d[\d.,' ]*[-)]?$`)
	totalLabel = regexp.MustCompile(`(?i)^((grand |sub-?)?totals?|sum|(gesamt|zwischen)?summe|gesamt|(gesamt)?ergebnis|(overall )?result):?$|^\*+$`)
	unit       = regexp.MustCompile(`^([\[(]\D{1,12}[\])]|EUR|USD|GBP|CHF|JPY|CNY|[%€$£]|(?i:[km]?g|[kcm]?m[23²³]?|m?l|t|h|pcs?|pieces|st|stk|stück|ea))$`)
)

// maxLabel is longer than any text that totalLabel matches, but for a row of stars.
const maxLabel = 20

// IsAmount reports whether a trimmed cell looks like a number, in any punctuation.
func IsAmount(text []byte) bool { return amount.Match(text) }

// IsUnit reports whether a trimmed cell is a currency or a unit.
func IsUnit(text []byte) bool { return unit.Match(text) }

// IsTotalLabel reports whether a trimmed cell is a word such as Total or Summe, or SAP's stars.
func IsTotalLabel(text []byte) bool {
	return len(text) > 0 && len(text) < maxLabel && text[len(text)-1]-'0' > 9 && totalLabel.Match(text)
}

// AddsUp reports whether a row has amounts after the cell with its label, and otherwise only units and empty cells.
func AddsUp(cells [][]byte, label int) bool {
	amounts, others := 0, 0
	for i, cell := range cells {
		switch text := bytes.TrimSpace(cell); {
		case i == label || len(text) == 0 || IsUnit(text):
		case i > label && IsAmount(text):
			amounts++
		default:
			others++
		}
	}
	// SAP's stars mark a subtotal, beside the name of its group.
	return amounts > 0 && (others == 0 || bytes.HasPrefix(bytes.TrimSpace(cells[label]), []byte("*")))
}

// KeptTotal is the warning about a file's last row for which TotalIn has found a column. The row
// is not refused, as Total may be a true key.
const KeptTotal = `the last row looks like a total, and is read as data; list its label in "skip_rows" or, if it is data, give the column an empty list there`

// TotalIn returns the name of the column in which a row starts with the label of a total, or "".
// A column that has an empty list holds no such labels.
func (s SkipRows) TotalIn(names []string, cells [][]byte) string {
	first := slices.IndexFunc(cells, func(cell []byte) bool { return len(bytes.TrimSpace(cell)) > 0 })
	if first < 0 || !IsTotalLabel(bytes.TrimSpace(cells[first])) || !AddsUp(cells, first) {
		return ""
	}
	for name, texts := range s {
		if len(texts) == 0 && Fold(name) == Fold(names[first]) {
			return ""
		}
	}
	return names[first]
}
