package xlsx

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/source"
	"github.com/fulldelta/fulldelta/internal/source/file"
)

func manyRows(n int) string {
	var b strings.Builder
	b.WriteString(idAndV)
	for i := range n {
		fmt.Fprintf(&b, `<row><c><v>%d</v></c><c t="s"><v>0</v></c></row>`, i)
	}
	return b.String()
}

func compoundFile(stream string) []byte {
	content := make([]byte, 1024)
	copy(content, "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1")
	content[30] = 9 // sectors of 512 bytes, the first of which is the directory
	for i, c := range []byte(stream) {
		content[640+2*i] = c
	}
	return content
}

func TestDamageIsRefusedByName(t *testing.T) {
	t.Parallel()
	good := withRows(manyRows(2 * maxHeadRows))
	whole := good.zipped(t, zip.Store)
	zipped := func(p parts) []byte { return p.zipped(t, zip.Store) }
	for name, c := range map[string]struct {
		content []byte
		want    string
	}{
		"empty":              {nil, "the file is empty"},
		"cut zip":            {whole[:len(whole)-30], "cut short or damaged"},
		"changed value":      {bytes.Replace(whole, []byte(">150<"), []byte(">950<"), 1), `"xl/sheet.xml" fails its CRC`},
		"changed string":     {bytes.Replace(whole, []byte(">shared<"), []byte(">shaved<"), 1), `"xl/strings.xml" fails its CRC`},
		"changed style":      {bytes.Replace(whole, []byte(`"14"`), []byte(`"13"`), 1), `"xl/styles.xml" fails its CRC`},
		"cut between rows":   {zipped(good.with(sheetPart, "<worksheet><sheetData>"+manyRows(150))), "ends early"},
		"cut strings":        {zipped(good.with("xl/strings.xml", "<sst><si><t>a</t></si>")), "ends early"},
		"rows after the end": {zipped(withRows(idAndV + "</sheetData><sheetData>" + manyRows(1))), "out of place"},
		"rows out of order":  {zipped(withRows(idAndV + `<row r="1"/>`)), "the row after row 1 is out of order"},
		"one cell twice":     {zipped(withCell(`<c r="A2"/>`)), `cell "A2" is out of order`},
		"no such string":     {zipped(withCell(`<c t="s"><v>1</v></c>`)), "cell B2 refers to the shared string"},
		"no such style":      {zipped(withCell(`<c s="2"><v>1</v></c>`)), "cell B2 refers to the style"},
		"encrypted":          {compoundFile("EncryptionInfo"), "is encrypted"},
		"xls":                {compoundFile("Workbook"), "old .xls"},
		"xlsb":               {zipped(good.with("_rels/.rels", strings.Replace(good["_rels/.rels"], ".xml", ".bin", 1))), ".xlsb"},
		"ods":                {zipped(parts{"mimetype": "", "content.xml": ""}), ".ods"},
		"zipped CSV":         {zipped(parts{"t.csv": "id\n"}), "a zip, but not an .xlsx workbook"},
		"HTML":               {[]byte("\ufeff\r\n<html><table>"), "HTML"},
		"CSV":                {[]byte("id,v\n1,a\n"), `set "format: csv"`},
		"UTF-16":             {[]byte("\xff\xfei\x00d\x00\n\x00"), `set "format: csv"`},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := settings{}.read(t.Context(), Source{}.at(save(t, c.content)))
			expect(t, got, err, "refused: "+c.want)
		})
	}
}

func TestASheetCutAnywhereIsRefused(t *testing.T) {
	t.Parallel()
	good := withRows(manyRows(2))
	for n := range len(good[sheetPart]) {
		got, err := settings{}.read(t.Context(), Source{}.at(good.with(sheetPart, good[sheetPart][:n]).save(t)))
		expect(t, got, err, "refused: cut short or damaged")
	}
}

// claiming returns a zip whose one entry claims a size.
func claiming(t *testing.T, size uint64) []byte {
	var b bytes.Buffer
	z := zip.NewWriter(&b)
	_, err := z.CreateRaw(&zip.FileHeader{Name: sheetPart, Method: zip.Deflate, UncompressedSize64: size})
	if err := errors.Join(err, z.Close()); err != nil {
		t.Fatal(err)
	}
	return b.Bytes()
}

// It is not parallel, since it measures what the process allocates.
func TestLimitsAreRefusedInLittleMemory(t *testing.T) {
	const flood, allowed = 32 << 20, 16 << 20
	zipped := func(p parts) []byte { return p.zipped(t, zip.Store) }
	repeat := func(text string) string { return strings.Repeat(text, flood/len(text)) }
	crowd := parts{}
	for i := range 600 {
		crowd[fmt.Sprintf("%060000d", i)] = ""
	}
	wide := withRows(idAndV + "<row>" + strings.Repeat(`<c t="s"><v>0</v></c>`, 1000) + "</row>")
	for name, c := range map[string]struct {
		content func() []byte
		want    string
		allowed uint64
	}{
		"unzipped size": {func() []byte { return claiming(t, 1<<50) }, "unzips to more than 256 MiB", allowed},
		"parts":         {func() []byte { return zipped(crowd) }, "list of parts is longer than 4 MiB", allowed},
		"text":          {func() []byte { return zipped(withCell("<c><v>" + repeat("1"))) }, "longer than 1 MiB", allowed},
		"runs":          {func() []byte { return zipped(withCell("<c><is>" + repeat("<t>"+strings.Repeat("a", 999)+"</t>"))) }, "longer than 1 MiB", allowed},
		"attribute":     {func() []byte { return zipped(withCell(`<c r="` + repeat("A"))) }, "longer than 1 MiB", allowed},
		"nesting":       {func() []byte { return zipped(withCell("<c><is>" + repeat("<r>"))) }, "nests deeper than 32", allowed},
		"cells":         {func() []byte { return zipped(withCell(repeat("<c/>"))) }, "more than 16384 cells", allowed},
		"rows":          {func() []byte { return zipped(withRows(idAndV + `<row r="1048577"/>`)) }, "more than 1048576 rows", allowed},
		"row": {func() []byte {
			return zipped(wide.with("xl/strings.xml", "<sst><si><t>"+strings.Repeat("a", maxCellBytes/2)+"</t></si></sst>"))
		}, "row 2 is longer than 16 MiB", 8 * maxRowBytes},
	} {
		t.Run(name, func(t *testing.T) {
			from := Source{}.at(save(t, c.content()))
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			got, err := settings{}.read(t.Context(), from)
			runtime.ReadMemStats(&after)
			expect(t, got, err, "refused: "+c.want)
			if used := after.TotalAlloc - before.TotalAlloc; used > c.allowed {
				t.Errorf("it allocated %d bytes", used)
			}
		})
	}
}

func TestSharedStringsSpill(t *testing.T) {
	t.Parallel()
	const count = 70_000 // enough for both tapes to need their files
	text := func(i int) string { return strings.Repeat(fmt.Sprint(i), i%7) }
	var xml strings.Builder
	for i := range count {
		xml.WriteString("<si><t>" + text(i) + "</t></si>")
	}
	f, err := file.At(withRows("").with("xl/strings.xml", "<sst>"+xml.String()+"</sst>").save(t)).Open(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	open := func(dir string) (*sharedStrings, error) {
		shared := newSharedStrings(dir)
		t.Cleanup(shared.close)
		shared.texts.keep, shared.ends.keep = 1001, 1001
		_, err := openBook(t.Context(), f, shared)
		return shared, err
	}
	_, err = open(filepath.Join(t.TempDir(), "missing"))
	expect(t, "", err, `config: set "temp_dir"`)

	shared, err := open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for _, tape := range []tape{shared.texts, shared.ends} {
		if held := len(tape.first) + len(tape.last); tape.file == nil || held > tape.keep+bufferBytes {
			t.Fatalf("%d of %d bytes are in memory", held, tape.size)
		}
	}
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(count) {
		if got, err := shared.append(nil, i); err != nil || string(got) != text(i) {
			t.Fatalf("string %d is %q, %v", i, got, err)
		}
	}
}

func TestTapeLongerThanItsCache(t *testing.T) {
	t.Parallel()
	want := make([]byte, cachedPages*pageBytes+3*bufferBytes/2)
	_, _ = rand.NewChaCha8([32]byte{}).Read(want)
	tape := tape{dir: t.TempDir(), keep: 5}
	defer tape.close()
	if err := tape.write(want); err != nil {
		t.Fatal(err)
	}
	for range 2 {
		if got, err := tape.append(nil, 0, tape.size); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("the bytes differ (%v)", err)
		}
	}
}

// meddled does something between a source's header and its rows.
type meddled struct {
	Source
	do func()
}

func (m meddled) Open(ctx context.Context, plan source.Planner) (*source.Scan, error) {
	defer m.do()
	return m.Source.Open(ctx, plan)
}

func TestAReadThatIsDisturbed(t *testing.T) {
	t.Parallel()
	from := Source{}.at(withRows(manyRows(3)).save(t))
	ctx, cancel := context.WithCancel(t.Context())
	if _, err := (settings{}).read(ctx, meddled{from, cancel}); !errors.Is(err, context.Canceled) || errors.Is(err, fault.ErrRefused) {
		t.Errorf("after a cancel: %v", err)
	}
	got, err := settings{}.read(t.Context(), meddled{from, func() {
		if err := os.Truncate(from.File.Path, 10); err != nil {
			t.Error(err)
		}
	}})
	expect(t, got, err, "refused: changed while it was read")
}
