package cell_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/fulldelta/fulldelta/internal/dev/seed"
	"github.com/fulldelta/fulldelta/schemas"
)

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func TestAnyLocaleGivesTheSameNumber(t *testing.T) {
	r := seed.Rand(t, 1, 2)
	for range 5000 {
		whole := strconv.FormatInt(1+r.Int64N(1e18)>>r.IntN(60), 10)
		fraction := fmt.Sprintf("%04d", r.IntN(10_000))[:r.IntN(5)]
		marks := pick(r, [2]string{".", ""}, [2]string{",", ""}, [2]string{".", ","}, [2]string{",", "."}, [2]string{",", "\u00a0"}, [2]string{".", "'"})
		text := whole
		for i := len(text) - 3; i > 0; i -= 3 {
			text = text[:i] + marks[1] + text[i:]
		}
		if fraction != "" {
			text += marks[0] + fraction
		}
		want := whole + "." + (fraction + "0000")[:4]
		if r.IntN(2) == 0 {
			text, want = fmt.Sprintf(pick(r, "-%s", "%s-", " (%s) "), text), "-"+want
		}
		if got := file("decimal(24,4)").mark(marks[0]).reader(t)(text); got != want {
			t.Fatalf("with %q, %q gives %s, want %s", marks[0], text, got, want)
		}
		// Unset, a lone point is the decimal mark and a lone comma may be refused.
		got := file("decimal(24,4)").reader(t)(text)
		lonePoint := marks[1] == "." && fraction == "" && strings.Count(text, ".") == 1
		if got != want && !lonePoint && !strings.Contains(got, "ambiguous") {
			t.Fatalf("%q gives %s, want %s", text, got, want)
		}
	}
}

func TestAnyFormatGivesTheSameInstant(t *testing.T) {
	r := seed.Rand(t, 3, 4)
	read := file("timestamptz").reader(t)
	least, greatest := schemas.TimestampTZ.Range()
	const day = 86_400e6
	for range 5000 {
		at := time.UnixMicro(least + day + r.Int64N(greatest-least-2*day)).In(time.FixedZone("", (r.IntN(97)-48)*900))
		text := at.Format(pick(r, "2006-01-02T", "2006/1/2 ", "20060102T", "2.1.2006 ", "02-Jan-2006 ", "January 2, 2006 ") +
			pick(r, "15:04:05.999999", "15:04:05,000000000", "3:04:05.000000 PM") + pick(r, "Z07:00", " -0700"))
		if got, want := read(text), at.UTC().Format(time.RFC3339Nano); got != want {
			t.Fatalf("%q gives %s, want %s", text, got, want)
		}
	}
}

func TestAnyPrintedDoubleIsTaken(t *testing.T) {
	r := seed.Rand(t, 5, 6)
	_, p := db("double").parser(t)
	var v schemas.Value
	for range 5000 {
		f := math.Float64frombits(r.Uint64() &^ (1 << 52))
		text := strconv.AppendFloat(nil, f, 'g', pick(r, -1, 17, 20), 64)
		if err := p.Parse(&v, text); err != nil || v.Float != f {
			t.Fatalf("%s gives %v, %v", text, v.Float, err)
		}
	}
}

// FuzzParse checks that whatever is accepted is a value of the type, and that
// text which the type itself reads is never given another value.
func FuzzParse(f *testing.F) {
	for i, c := range spellings {
		for _, texts := range c.outcomes {
			for _, text := range texts {
				f.Add(uint8(i), text)
			}
		}
	}
	f.Fuzz(func(t *testing.T, i uint8, text string) {
		c := spellings[int(i)%len(spellings)].column
		typ, p := c.parser(t)
		var v, plain schemas.Value
		if p.Parse(&v, []byte(text)) != nil || v.Null || typ.Kind == schemas.String || typ.Kind == schemas.Bytes {
			return
		}
		got := typ.Append(nil, &v)
		if err := typ.Parse(&plain, got); err != nil {
			t.Fatalf("%+v: %q gives %s: %v", c, text, got, err)
		}
		if c.DecimalSeparator != "," && typ.Parse(&plain, []byte(text)) == nil {
			if want := typ.Append(nil, &plain); string(got) != string(want) {
				t.Fatalf("%+v: %q gives %s, want %s", c, text, got, want)
			}
		}
	})
}
