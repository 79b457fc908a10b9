package console

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fulldelta/fulldelta/internal/fault"
)

const (
	hostile = "a\x1b[2J\u009b\u202e\r\x7f\u2028\U000e0041\nb"
	escaped = `a\u001b[2J\u009b\u202e\u000d\u007f\u2028\udb40\udc41\nb`
)

func TestOneLine(t *testing.T) {
	for text, want := range map[string]string{hostile: escaped, "\x9b\xff": "\ufffd\ufffd", "Größe 東京": "Größe 東京"} {
		if got := OneLine(text); got != want {
			t.Errorf("OneLine(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestTextLog(t *testing.T) {
	var out strings.Builder
	TextLog(&out).With("table", "t").Warn("trying again", "cause", hostile, "in", time.Second, "file", "a b")
	if got, want := out.String()[len(time.DateTime):], ` WARN  t: trying again (in=1s file="a b"): `+escaped+"\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestJSONLogIsSafeAndKeepsTheText(t *testing.T) {
	var out strings.Builder
	JSONLog(&out).Warn(hostile, "in", 1500*time.Millisecond)
	var record struct {
		Msg string
		In  float64
	}
	if err := json.Unmarshal([]byte(out.String()), &record); err != nil || record.Msg != hostile || record.In != 1.5 {
		t.Errorf("%q decodes to %+v, %v", out.String(), record, err)
	}
	if strings.ContainsFunc(strings.TrimSuffix(out.String(), "\n"), func(r rune) bool { return r < ' ' || r > '~' }) {
		t.Errorf("not escaped: %q", out.String())
	}
}

func TestOnlyJoinedErrorsStartALine(t *testing.T) {
	err := errors.Join(fmt.Errorf("a: %w", errors.New("bad value x\nb: forged")), fault.Config("%w", errors.Join(errors.New("c"), errors.New("d"))))
	var got []string
	for _, message := range Messages(err) {
		got = append(got, Indented(message))
	}
	if want := []string{"a: bad value x\n    b: forged", "c", "d"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
