package csv

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/fulldelta/fulldelta/internal/fault"
)

const bufferBytes = 64 << 10

// file is an open file, seen as UTF-8 text.
type file struct {
	handle  *os.File
	opened  fs.FileInfo
	raw     *bufio.Reader
	decoded bool // from another encoding, with U+FFFD for its invalid bytes

	head []byte    // the start of the text
	rest io.Reader // what follows head
}

func openFile(path, encoding string) (*file, error) {
	var decoder transform.Transformer = transform.Nop
	if encoding != "" {
		e, err := htmlindex.Get(encoding)
		if err != nil {
			return nil, fault.Config(`"encoding" %q is not known; use a name such as "utf-8", "windows-1252" or "utf-16le"`, encoding)
		}
		if e != unicode.UTF8 {
			decoder = e.NewDecoder()
		}
	}
	// Opening a pipe would block, and nothing tells whether its writer finished.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fault.Config(`%s is not a regular file; name one in "file"`, path)
	}
	handle, err := os.Open(path)
	if err != nil {
		return nil, fault.Config(`%w; check "file"`, err)
	}
	f := &file{handle: handle, raw: bufio.NewReaderSize(handle, bufferBytes)}
	if f.opened, err = handle.Stat(); err != nil {
		f.close()
		return nil, err
	}
	if err := f.readHead(decoder); err != nil {
		defer f.close()
		return nil, f.explain(readError(countLines(f.head)+1, err))
	}
	return f, nil
}

func (f *file) readHead(decoder transform.Transformer) (err error) {
	text := f.raw
	if strings.EqualFold(filepath.Ext(f.handle.Name()), ".gz") {
		unzipped, err := gzip.NewReader(f.raw)
		if err != nil {
			return err
		}
		text = bufio.NewReaderSize(unzipped, bufferBytes)
	}
	mark, err := text.Peek(3)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	f.decoded = bytes.HasPrefix(mark, []byte("\xff\xfe")) || bytes.HasPrefix(mark, []byte("\xfe\xff")) ||
		decoder != transform.Nop && string(mark) != "\ufeff"
	f.rest = transform.NewReader(text, unicode.BOMOverride(decoder))
	f.head, err = io.ReadAll(io.LimitReader(f.rest, maxHeadBytes))
	return err
}

// readError describes a failure to get at the text. One of the disk's is not
// the data's fault; any other comes from gzip.
func readError(line int, err error) error {
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("line %d: %w", line, err)
	}
	return badLine(line, "the gzip data is cut short or damaged (%s); copy or export the file again", err.Error())
}

// checkText refuses text, which starts on the given line, if some of its bytes
// were not valid in the file's encoding.
func (f *file) checkText(text []byte, line int) error {
	if utf8.Valid(text) && (!f.decoded || !bytes.Contains(text, []byte("\ufffd"))) {
		return nil
	}
	line += countLines(text[:max(bytes.IndexRune(text, utf8.RuneError), 0)])
	if f.decoded {
		return badLine(line, `the text is not valid in the file's encoding; correct it, or check "encoding"`)
	}
	return badLine(line, `the text is not valid UTF-8; set "encoding" to the file's, such as "windows-1252"`)
}

// explain returns the outcome of a read that ended with err, which may be nil.
// A change to the file comes first, since it can cause any other error.
func (f *file) explain(err error) error {
	now, statErr := f.handle.Stat()
	switch {
	case statErr != nil:
		err = statErr
	case now.Size() != f.opened.Size() || !now.ModTime().Equal(f.opened.ModTime()):
		err = fault.Refused("the file changed while it was read; run again once it is complete, and have exports written under another name and then renamed")
	case err == nil:
		return nil
	}
	return fmt.Errorf("%s: %w", f.handle.Name(), err)
}

// estimateLines scales the lines in the head to the file's size.
func (f *file) estimateLines() int64 {
	lines := int64(countLines(f.head))
	if len(f.head) < maxHeadBytes {
		return lines
	}
	at, err := f.handle.Seek(0, io.SeekCurrent)
	if at -= int64(f.raw.Buffered()); err != nil || at <= 0 {
		return 0
	}
	return int64(float64(lines) * float64(f.opened.Size()) / float64(at))
}

// close has no error to report, because nothing was written.
func (f *file) close() { _ = f.handle.Close() }

// countLines counts line ends of all three kinds.
func countLines(text []byte) int {
	return bytes.Count(text, []byte("\n")) + bytes.Count(text, []byte("\r")) - bytes.Count(text, []byte("\r\n"))
}
