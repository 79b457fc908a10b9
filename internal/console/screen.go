package console

import (
	"io"
	"os"
	"sync"

	"github.com/mattn/go-runewidth"
	"github.com/vbauerster/cupwriter"
)

// Screen keeps a few lines at the foot of a terminal, below whatever else is printed.
type Screen struct {
	mu    sync.Mutex
	file  *os.File
	frame *cupwriter.Writer
	drawn bool
}

// NewScreen takes a file that need not be a terminal.
func NewScreen(file *os.File) *Screen { return &Screen{file: file, frame: cupwriter.New(file, false)} }

// CanDraw reports whether the file is a terminal that moves its cursor.
func (s *Screen) CanDraw() bool { return s.frame.IsTerminal() && os.Getenv("TERM") != "dumb" }

// Draw replaces the lines at the foot with those that fit.
func (s *Screen) Draw(lines []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	width, height, _ := s.frame.GetTermSize()
	if width < 2 || height < 2 {
		width, height = 80, 24 // as in a container that has not been told its size
	}
	lines = lines[:min(len(lines), height-1)]
	for _, line := range lines {
		s.frame.WriteString(runewidth.Truncate(OneLine(line), width-1, "") + "\n")
	}
	s.flush(len(lines))
}

func (s *Screen) flush(lines int) {
	if s.drawn {
		_, _ = s.file.WriteString("\r") // the terminal may have echoed ^C
	}
	if s.drawn || lines > 0 {
		_ = s.frame.Flush(lines)
	}
	s.drawn = lines > 0
}

// Above returns a writer for whole lines that may end up on the same terminal.
// It takes the foot away first; the next Draw brings that back.
func (s *Screen) Above(to io.Writer) io.Writer { return above{s, to} }

type above struct {
	screen *Screen
	to     io.Writer
}

func (a above) Write(text []byte) (int, error) {
	a.screen.mu.Lock()
	defer a.screen.mu.Unlock()
	a.screen.flush(0)
	return a.to.Write(text)
}
