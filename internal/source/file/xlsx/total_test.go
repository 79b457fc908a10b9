package xlsx

import (
	"fmt"
	"testing"

	"github.com/fulldelta/fulldelta/internal/source/file"
)

func TestALastRowOfTotalsIsReadWithAWarning(t *testing.T) {
	const (
		data  = `<row><c t="str"><v>a</v></c><c><v>5</v></c></row>`
		total = `<row><c t="str"><v>Total</v></c><c><f>SUM(B2)</f><v>5</v></c></row>`
	)
	for _, c := range []struct {
		rows          string
		skips         file.SkipRows
		want, warning string
	}{
		{data + total, nil, "id=a v=5 | id=Total v=5", "[row 3 column id]"},
		{total + data, nil, "id=Total v=5 | id=a v=5", ""},
		{data + total, file.SkipRows{"id": {"Total"}}, "id=a v=5", ""},
		{data + total, file.SkipRows{"id": nil}, "id=a v=5 | id=Total v=5", ""},
	} {
		var warned string
		from := Source{SkipRows: c.skips, Warn: func(_, _ string, attrs ...any) { warned += fmt.Sprint(attrs) }}
		got, err := settings{}.read(t.Context(), from.at(withRows(idAndV+c.rows).save(t)))
		expect(t, got, err, c.want)
		if warned != c.warning {
			t.Errorf("%s with %v: warned of %q, want %q", c.want, c.skips, warned, c.warning)
		}
	}
}
