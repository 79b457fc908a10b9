package csv

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"

	"github.com/fulldelta/fulldelta/internal/source/file"
)

func TestALastRowOfTotalsIsReadWithAWarning(t *testing.T) {
	const start = "id,name,n\nA,x,1\n"
	for _, c := range []struct {
		content string
		skips   file.SkipRows
		rows    int
		want    string // the warning's end; empty for none
	}{
		{start + "Total,,1\n", nil, 2, "line=3 column=id"},
		{start + " SUMME: ,EUR,\"1.199,99-\"\n\n---,---,---\n", nil, 2, "line=3 column=id"},
		{start + ",Grand Total,1", nil, 2, "line=3 column=name"},
		{start + "Total,,1\n*,,1\n", file.SkipRows{"id": {"*"}}, 2, "line=3 column=id"},
		{start + "Total,,1\n", file.SkipRows{"name": nil}, 2, "line=3 column=id"},
		{start + "Total," + strings.Repeat(" ", bufferBytes) + ",1\n", nil, 2, "line=3 column=id"}, // it fills its batch
		{start + "Total," + strings.Repeat(" ", bufferBytes) + ",1\nB,y,2\n", nil, 3, ""},
		{start + "Total,,1\n", file.SkipRows{"id": {"Total"}}, 1, ""},
		{start + "Total,,1\n", file.SkipRows{"ID": nil}, 2, ""},
		{start + "Total,Paris,1\n", nil, 2, ""},
		{start + "Total,,\n", nil, 2, ""},
		{start + "B,*,1\n", nil, 2, ""},
	} {
		var log bytes.Buffer
		past := &Past{Log: slog.New(slog.NewTextHandler(&log, nil))}
		rows, err := table{Source: Source{Past: past, SkipRows: c.skips}}.with(t, c.content).read(t.Context())
		if err != nil || len(rows) != c.rows || !strings.Contains(log.String(), c.want) || (log.Len() == 0) != (c.want == "") {
			t.Errorf("%.60q with %v: got %d rows, %v, log %q", c.content, c.skips, len(rows), err, &log)
		}
	}
}
