package xlsx

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/fulldelta/fulldelta/internal/source/file"
)

// kind says what a cell holds.
type kind uint8

const (
	textValue   kind = iota // also of an empty cell
	numberValue             // in plain notation, with a point
	timeValue               // a date, time or both, in ISO form
	truthValue
	errorValue // such as #N/A
	noValue    // a formula that was never worked out
)

// value is a cell of a row.
type value struct {
	column int // 0 for A
	kind   kind
	text   []byte
	number float64 // of a numberValue
}

func (v value) blank() bool { return v.kind == textValue && len(file.Trim(v.text)) == 0 }

// appendNumber appends the shortest text that reads as n, filled with zeros as the format asks.
func appendNumber(dst []byte, n float64, f format) []byte {
	if n == 0 {
		n = 0 // not -0
	}
	if f.digits > 1 && n >= 0 && n == math.Trunc(n) {
		return fmt.Appendf(dst, "%0*.0f", f.digits, n)
	}
	return strconv.AppendFloat(dst, n, 'f', -1, 64)
}

const (
	millisPerDay = 86_400_000
	clockLayout  = "15:04:05.999999"
)

var (
	// Excel counts a 29 February 1900, so its days from 1 to 60 lie one later than this gives.
	epoch1900 = time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	epoch1904 = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
)

// appendDays appends a count of days as the date or time that the format makes
// of it, to the millisecond, which is all that a spreadsheet keeps. It reports
// false if that is none.
func appendDays(dst []byte, days float64, f format, from1904 bool) ([]byte, bool) {
	const farDays = 4e6
	if !f.date && !f.clock || math.Abs(days) > farDays {
		return dst, false
	}
	millis := int64(math.Round(days * millisPerDay))
	if !f.date && (f.elapsed || millis < millisPerDay) || !from1904 && 0 < millis && millis < millisPerDay {
		return appendHours(dst, millis), true
	}
	epoch, day := epoch1900, millis/millisPerDay
	if from1904 {
		epoch = epoch1904
	}
	at := time.UnixMilli(epoch.UnixMilli() + millis).UTC()
	switch {
	case at.Year() < 1 || at.Year() > 9999:
		return dst, false
	case from1904 || millis < 0 || day > 60:
		dst = at.AppendFormat(dst, time.DateOnly)
	case day == 0:
		dst = append(dst, "1900-01-00"...)
	case day == 60:
		dst = append(dst, "1900-02-29"...)
	default:
		dst = at.AddDate(0, 0, 1).AppendFormat(dst, time.DateOnly)
	}
	return appendTimeOfDay(dst, at, f), true
}

// appendTimeOfDay follows a date with its time, unless that is midnight and the format has none.
func appendTimeOfDay(dst []byte, at time.Time, f format) []byte {
	if f.clock || !at.Equal(at.Truncate(24*time.Hour)) {
		dst = at.AppendFormat(append(dst, 'T'), clockLayout)
	}
	if f.utc {
		dst = append(dst, 'Z')
	}
	return dst
}

// appendHours appends a time of day, or a span that may be longer or negative.
func appendHours(dst []byte, millis int64) []byte {
	if millis < 0 {
		dst, millis = append(dst, '-'), -millis
	}
	dst = fmt.Appendf(dst, "%02d", millis/3_600_000)
	return time.UnixMilli(millis).UTC().AppendFormat(dst, ":04:05.999")
}

// appendISO appends a date or time that is stored as text, in the form that its count of days would have.
func appendISO(dst, stored []byte, f format) []byte {
	for _, layout := range []string{"2006-01-02T15:04:05", time.DateOnly, time.TimeOnly} {
		at, err := time.Parse(layout, string(stored))
		if err != nil {
			continue
		}
		// Excel prints the noise of its count of days.
		if _, fraction, _ := bytes.Cut(stored, []byte(".")); len(fraction) > 6 {
			at = at.Round(time.Millisecond)
		}
		if layout == time.TimeOnly {
			return at.AppendFormat(dst, clockLayout)
		}
		return appendTimeOfDay(at.AppendFormat(dst, time.DateOnly), at, f)
	}
	return append(dst, stored...) // with an offset, or for the column's type to refuse
}

// address returns a cell's name, such as B7.
func address(column, row int) string { return letters(column) + strconv.Itoa(row) }

func letters(column int) string {
	last := string(rune('A' + column%26))
	if column < 26 {
		return last
	}
	return letters(column/26-1) + last
}

// parseAddress is the reverse of address. The place may lie beyond a sheet's limits.
func parseAddress(name string) (column, row int, ok bool) {
	n := 0
	for n < min(len(name), 4) && 'A' <= name[n] && name[n] <= 'Z' {
		column = column*26 + int(name[n]-'A') + 1
		n++
	}
	row, err := strconv.Atoi(name[n:])
	return column - 1, row, err == nil && n > 0 && row > 0
}

// area is a range of cells.
type area struct{ left, top, right, bottom int }

func parseArea(name string) (a area, ok bool) {
	first, last, isRange := strings.Cut(strings.ReplaceAll(name, "$", ""), ":")
	if !isRange {
		last = first
	}
	left, top, firstOK := parseAddress(first)
	right, bottom, lastOK := parseAddress(last)
	return area{min(left, right), min(top, bottom), max(left, right), max(top, bottom)}, firstOK && lastOK
}

func (a area) String() string { return address(a.left, a.top) + ":" + address(a.right, a.bottom) }
