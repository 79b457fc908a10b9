package cell_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/source"
	"github.com/fulldelta/fulldelta/internal/source/cell"
	"github.com/fulldelta/fulldelta/schemas"
)

type column struct {
	typ string
	source.Spelling
	cell.Options
}

// reader returns a function from a cell's text to its value's text, "NULL", or
// "!" and the error.
func (c column) reader(t testing.TB) func(string) string {
	t.Helper()
	typ, p := c.parser(t)
	var v schemas.Value
	return func(text string) string {
		if err := p.Parse(&v, []byte(text)); err != nil {
			return "!" + err.Error()
		}
		if v.Null {
			return "NULL"
		}
		return string(typ.Append(nil, &v))
	}
}

func (c column) parser(t testing.TB) (schemas.Type, *cell.Parser) {
	t.Helper()
	typ, err := schemas.ParseType(c.typ)
	if err != nil {
		t.Fatal(err)
	}
	p, err := cell.NewParser(typ, c.Spelling, c.Options)
	if err != nil {
		t.Fatal(err)
	}
	return typ, p
}

func file(typ string) column { return column{typ: typ} }

func db(typ string) column { return column{typ: typ, Options: cell.Options{Database: true}} }

func (c column) mark(s string) column      { c.DecimalSeparator = s; return c }
func (c column) format(s string) column    { c.Format = s; return c }
func (c column) nullIf(s ...string) column { c.NullIf = s; return c }
func (c column) clamped() column           { c.Clamp = true; return c }

// outcomes maps a value, or "!" and a part of an error, to the texts that give it.
type outcomes map[string][]string

var spellings = []struct {
	column
	outcomes
}{
	{file("string"), outcomes{"": {""}, " 01 ": {" 01 "}}},
	{file("string").nullIf("-"), outcomes{"NULL": {"-"}, " -": {" -"}}},
	{file("boolean"), outcomes{"true": {"TRUE", "t", "X", " 1", "Yes"}, "false": {"False", "f", "0", "N"}, "NULL": {"", " "}, "!null_if": {"2", "-", "wahr"}}},
	{file("int").nullIf("n/a"), outcomes{
		"-12": {"-12", "12-", " 0012- ", "\u221212", "(12)", "-12.0", "-12,00"}, "NULL": {"", "\u00a0", " n/a "},
		"1234567":    {"+1234567", "1,234,567", "1.234.567", "1 234 567", "1'234'567", "1\u202f234\u202f567"},
		"!ambiguous": {"1,234", "1.000", "12.000-"}, "!does not fit": {"1.5", "2147483648"}, "!exponent": {"1.23457E+8"},
		"!not a valid": {"-", "--1", "-1-", "1 2", "1,23,4", "0x10", "1_000", "$5", "5%", "()", ".", "1e", "1,234.567,890"},
	}},
	{file("long"), outcomes{"-9223372036854775808": {"9223372036854775808-"}, "!does not fit": {"9223372036854775808"}}},
	{db("long"), outcomes{"1": {"1.000"}, "1000000000000000": {"1e+15"}, "!query": {"1,234"}, "!not a valid": {"NaN"}}},
	{file("decimal(10,2)"), outcomes{
		"1234.50": {"1234.50", "1234,5", "1.234,50", "1,234.5", "1 234,50", "1.2345E3", "1,2345e+3", "1234.5000"}, "0.50": {".5", ",50", "0,500"},
		"!does not fit": {"0.125", "123456789.00"}, "!decimal_separator": {"1,230", "1.230"}, "!not a valid": {"12.34.56", "1.23,45", "31.12.2019"},
	}},
	{file("decimal(10,3)"), outcomes{"1.234": {"1.234"}, "!decimal_separator": {"1,234"}}},
	{file("decimal(10,3)").mark(","), outcomes{"1.234": {"1,234"}, "1234.000": {"1.234"}, "!decimal_separator": {"1.5", "0.123", "1,234.5", "1,234,567"}}},
	{file("decimal").mark("."), outcomes{"1.234": {"1.234"}, "1234": {"1,234"}, "!decimal_separator": {"1,5", "1.234.567"}}},
	{file("double"), outcomes{"0.1": {"0,1", "0.10000000000000001"}, "NaN": {"NaN"}, "-Infinity": {"-inf"}, "5e-324": {"5e-324"},
		"!does not fit": {"9007199254740993", "1e999", "1e-999"}, "!not a valid": {"0x1p2"}}},
	{db("float"), outcomes{"1.1": {"1.1"}, "!does not fit": {"16777217", "1e39"}}},
	{file("bytes"), outcomes{`\x0aff`: {`\x0AFF`, "0x0aff", "0AFF"}, "NULL": {""}, "!hexadecimal": {"abc", "hello"}}},
	{db("bytes"), outcomes{`\x`: {`\x`, ""}, `\x3061`: {`\x3061`, "0a"}}},
	{file("uuid"), outcomes{"00112233-4455-6677-8899-aabbccddeeff": {"00112233445566778899AABBCCDDEEFF", "{00112233-4455-6677-8899-aabbccddeeff}"},
		"!not a valid": {"1", "100112233-4455-6677-8899-aabbccddeeff1"}}},
	{file("date"), outcomes{
		"2019-12-31": {"2019-12-31", "2019/12/31", "20191231", "31.12.2019", "31/12/2019", "12/31/2019", "31-DEC-2019", "31 December 2019", "Dec 31, 2019", "2019-12-31 00:00:00"},
		"2019-04-03": {"3.4.2019", "2019-4-3"}, "2019-03-03": {"03/03/2019"}, "0001-01-01": {"0001-01-01"},
		"!ambiguous": {"03/04/2019", "3-4-2019"}, "!four-digit": {"31.12.19", "19-12-31"}, "!time of day": {"2019-12-31 00:00:01", "2019-12-31 00:00:00.0000001"},
		"!not a valid": {"2019-02-29", "12.31.2019", "2019-12/31", "43830", "2019-12-311", "2019-00-10", "31.12.20191"}, "!clamp": {"0000-00-00", "00000000"},
	}},
	{file("date").format("%d/%m/%Y"), outcomes{"2019-04-03": {"03/04/2019", "3/4/2019"}, "!%d/%m/%Y": {"12/31/2019", "2019-04-03"}}},
	{db("date").format("%Y%m%d").nullIf("00000000"), outcomes{"1969-11-01": {"19691101"}, "NULL": {"00000000", ""}, "!not a valid": {"2019111"}}},
	{db("date"), outcomes{"2019-12-31": {"2019-12-31 00:00:00+00"}, "!clamp": {"infinity", "10000-01-01", "0001-02-29 BC"}}},
	{db("date").clamped(), outcomes{"9999-12-31": {"infinity", "5874897-12-31"}, "0001-01-01": {"-infinity", "0044-03-15 BC", "0000-00-00"}}},
	{file("time"), outcomes{"00:05:00": {"0:05", "12:05 am"}, "12:05:00.5": {"12:05:00,5", "12:05:00.500000000 PM"},
		"!clamp": {"24:00:00"}, "!offset": {"10:00:00+02"}, "!not a valid": {"24:00:01", "23:59:60", "13:00 PM", "120500", "10:00:00.", "infinity"}}},
	{db("time").format("%H%M%S").clamped(), outcomes{"00:00:00": {"000000"}, "23:59:59.999999": {"240000"}, "!not a valid": {"12345"}}},
	{file("timestamp"), outcomes{"2024-03-31T02:30:00": {"2024-03-31 02:30", "2024-03-31T02:30:00Z", "31.03.2024 02:30:00", "3/31/2024, 2:30 AM"},
		"2024-04-01T00:00:00": {"2024-04-01", "2024-03-31 24:00:00"}, "!timestamptz": {"2024-03-31T02:30:00+02:00"}, "!microsecond": {"2024-03-31 02:30:00.1234567"}}},
	{file("timestamp").format("%m/%d/%Y %H:%M:%S.%f"), outcomes{"2024-03-04T02:30:00.12": {"03/04/2024 02:30:00.12"}, "!microsecond": {"03/04/2024 02:30:00.0000000001"}}},
	{db("timestamp"), outcomes{"9999-12-31T23:59:59.999999": {"9999-12-31 23:59:59.9999999"}, "1969-12-31T23:59:59.123456": {"1969-12-31 23:59:59.1234567"}}},
	{file("timestamptz"), outcomes{"2024-03-31T00:30:00Z": {"2024-03-31T02:30:00+02:00", "2024-03-30 23:00 -0130", "2024-03-31 00:30:00 UTC"},
		"!no offset": {"2024-03-31 02:30:00"}, "!not a valid": {"2024-03-31 02:30:00 CET"}, "!clamp": {"0001-01-01 00:00:00+01"}}},
	{file("timestamptz").format("%d.%m.%Y %H:%M %z"), outcomes{"2024-03-30T23:30:00Z": {"31.03.2024 00:30 +0100", "30.03.2024 23:30 Z"}}},
	{db("timestamptz").clamped(), outcomes{"2024-03-31T02:30:00Z": {"2024-03-31 02:30:00+00", "2024-03-31 02:30:00"}, "!microsecond": {"2024-03-31 02:30:00.1234567"},
		"0001-01-01T00:00:00Z": {"4713-01-01 00:00:00+00 BC"}, "9999-12-31T23:59:59.999999Z": {"294276-12-31 23:59:59.999999+00"}}},
}

func TestSpellings(t *testing.T) {
	defer func(local *time.Location) { time.Local = local }(time.Local)
	time.Local = time.FixedZone("CET", 3600)
	for _, c := range spellings {
		for want, texts := range c.outcomes {
			for _, text := range texts {
				got := c.reader(t)(text)
				part, refusal := strings.CutPrefix(want, "!")
				if got != want && (!refusal || !strings.HasPrefix(got, "!") || !strings.Contains(got, part)) {
					t.Errorf("%+v: %q gives %s, want %s", c.column, text, got, want)
				}
			}
		}
	}
}

func TestPointIsAmbiguousBesideADecimalComma(t *testing.T) {
	for _, typ := range []string{"double", "decimal", "decimal(12,3)"} {
		for _, pair := range [][2]string{{"1,5", "1.234"}, {"1.234", "1,5"}, {"1.234", "1.234.567"}} {
			read := file(typ).reader(t)
			if first, second := read(pair[0]), read(pair[1]); first[0] == '!' || !strings.Contains(second, "decimal_separator") {
				t.Errorf("%s: %q gives %s, then %s", typ, pair, first, second)
			}
		}
	}
}

func TestBadSettings(t *testing.T) {
	for _, c := range []column{
		file("int").format("%Y"), file("string").clamped(), file("int").mark(";"),
		file("date").format("YYYYMMDD"), file("date").format("%Y-%m"), file("date").format("%Y-%M-%d"), file("date").format("%s"),
		file("time").format("%I:%M"), file("time").format("%F %T"), file("timestamp").format("%F %T %Z"), file("timestamptz").format("%F %T"),
	} {
		typ, err := schemas.ParseType(c.typ)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := cell.NewParser(typ, c.Spelling, c.Options); !errors.Is(err, fault.ErrConfig) {
			t.Errorf("%+v: got %v, want a configuration error", c, err)
		}
	}
}

func TestUsualFormsDoNotAllocate(t *testing.T) {
	for typ, text := range map[string]string{
		"long": "-1234567", "int": "12-", "decimal(10,2)": "1234.50", "decimal(12,3)": "1.234,5", "decimal": "1.234", "double": "0.30000000000000004",
		"boolean": "true", "date": "2019-12-31", "timestamp": "2019-12-31 10:00:00.5", "timestamptz": "2019-12-31T10:00:00+01:00",
	} {
		_, p := file(typ).parser(t)
		var v schemas.Value
		cell := []byte(text)
		if n := testing.AllocsPerRun(10, func() {
			if err := p.Parse(&v, cell); err != nil {
				t.Fatal(err)
			}
		}); n != 0 {
			t.Errorf("%s %s: %v allocations", typ, text, n)
		}
	}
}
