package pipeline_test

import (
	"os"
	"strings"
	"testing"

	"github.com/fulldelta/fulldelta/pipeline"
)

func TestAMaskDoesNotMakeARunDropPaddingThatWasKept(t *testing.T) {
	s := csvSite(t)
	s.top, s.table = maskSecret, s.table+", mask: {v: hash}"
	s.write("t.csv", "id, v\n1, a\n2, b\n3,c\n")
	s.run("c 1", "c 2", "c 3")
	s.write("t.csv", "id, v\n1, a\n2, b\n")
	s.run("d 3", "t 3")
	s.run()
	s.table = strings.Replace(s.table, "t.csv", "t.csv, trim: true", 1)
	s.run("u 1", "u 2")
}

func TestARowIsNotTakenForTheNewHeaderOfAMaskedTable(t *testing.T) {
	s := csvSite(t)
	s.top, s.table = maskSecret+"\ndefaults: {mask: {v: hash}}", "source: {file: t.csv}, keyless: true"
	s.csv("x,personal y,b")
	s.counts(2, 0)
	s.write("t.csv", "x,personal\ny,b\n")
	_, err := s.try(pipeline.RunOptions{})
	fails(t, err, pipeline.ExitConfig, "no header", `name the columns in "header"`)
	equal(t, strings.Contains(err.Error()+s.log.String(), "personal"), false)
	s.table = "source: {file: t.csv, header: [id, v]}, keyless: true"
	s.counts(0, 0)
}

func TestARowIsNotTakenForTheFirstHeaderOfAKeylessTable(t *testing.T) {
	// The other table has the column, so the mask under "defaults" is no slip.
	newSite := func(t *testing.T, text string) (*site, func(settings string) error) {
		s := csvSite(t)
		s.write("t.csv", text)
		s.write("other.csv", "id,v\n1,a\n")
		return s, func(settings string) error {
			s.table = "keyless: true, " + settings + "}\n  other: {source: {file: other.csv}, key: id"
			s.top = maskSecret + "\ndefaults: {mask: {v: hash}}"
			_, err := s.open().Run(t.Context(), pipeline.RunOptions{Tables: []string{"t"}})
			return err
		}
	}
	t.Run("without a header", func(t *testing.T) {
		s, run := newSite(t, "personal,a\ny,a\n")
		err := run("source: {file: t.csv}")
		fails(t, err, pipeline.ExitConfig, "published in the clear", `name the columns in "header"`)
		equal(t, strings.Contains(err.Error()+s.log.String(), "personal"), false)
		equal(t, s.stateFiles(), nil)
		must(t, run("source: {file: t.csv, header: [id, v]}"))
		equal(t, s.held("v"), []string{hashOfA, hashOfA})
	})
	t.Run("with a header and nothing to mask", func(t *testing.T) {
		s, run := newSite(t, "id,w\n1,a\n")
		fails(t, run("source: {file: t.csv}"), pipeline.ExitConfig, `"COLUMN: none"`)
		must(t, run("source: {file: t.csv}, mask: {id: none}"))
		equal(t, s.held("w"), []string{"a"})
	})
}

func TestAFoldersColumnDoesNotVouchForAHeader(t *testing.T) {
	s := csvSite(t)
	s.top, s.table = maskSecret+"\ndefaults: {mask: {v: hash}}", "source: {file: 'in/*/*.csv'}, keyless: true"
	must(t, os.MkdirAll(s.path("in", "year=2026"), 0o700))
	s.write("in/year=2026/t.csv", "id,v\nx,personal\ny,b\n")
	s.counts(2, 0)
	s.write("in/year=2026/t.csv", "personal,x\nb,y\n")
	s.refuses(pipeline.ExitConfig, "no header", "add the header")
	s.write("in/year=2026/t.csv", "v,id\npersonal,x\nb,y\n")
	s.counts(0, 0)
}

func TestAFoldersColumnCannotBeMasked(t *testing.T) {
	s := csvSite(t)
	s.top, s.table = maskSecret, "source: {file: 'in/*/*.csv'}, key: id, rename: {mail: v}, mask: {v: hash}"
	must(t, os.MkdirAll(s.path("in", "mail=a"), 0o700))
	s.write("in/mail=a/t.csv", "id,mail\n1,a\n")
	s.refuses(pipeline.ExitConfig, `column "mail" has a mask`, "without folders for that column")
	must(t, os.Rename(s.path("in", "mail=a"), s.path("in", "all")))
	s.run("c 1")
	equal(t, s.held("v"), []string{hashOfA})
}
