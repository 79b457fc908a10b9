package config

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/fulldelta/fulldelta/internal/fault"
)

const (
	maxShown    = 20
	maxGathered = 200
)

type problem struct {
	line int
	text string
}

// problems gathers what is wrong with a file, so that one try shows all of it.
type problems struct {
	file      string
	unwritten bool // the text is in no file, so its lines mean nothing to the user
	list      []problem
}

// add drops repeats, since each table meets a mistake in "defaults" again.
func (p *problems) add(line int, format string, args ...any) {
	if next := (problem{line, fmt.Sprintf(format, args...)}); !p.full() && !slices.Contains(p.list, next) {
		p.list = append(p.list, next)
	}
}

func (p *problems) full() bool { return len(p.list) >= maxGathered }

// messages returns the first problems, each after its place.
func (p *problems) messages() (messages []string) {
	slices.SortStableFunc(p.list, func(a, b problem) int { return cmp.Compare(a.line, b.line) })
	for _, one := range p.list[:min(len(p.list), maxShown)] {
		place := p.file
		if !p.unwritten {
			place += ":" + strconv.Itoa(one.line)
		}
		messages = append(messages, place+": "+one.text)
	}
	if len(p.list) > maxShown {
		messages = append(messages, fmt.Sprintf("%s: there are more problems than these %d", p.file, maxShown))
	}
	return messages
}

func (p *problems) err() error {
	if len(p.list) == 0 {
		return nil
	}
	return fault.Config("%s", strings.Join(p.messages(), "\n"))
}

// credential matches text that may be a connection string or a password in the wrong place.
var credential = regexp.MustCompile(`(?i)://|@|(password|pwd)\s*[=:]`)

const hidden = "(not shown)"

// quote makes a user's text fit for a message.
func quote(text string) string {
	if credential.MatchString(text) {
		return hidden
	}
	return fmt.Sprintf("%.80q", text)
}

// either lists names as in: "a", "b" or "c".
func either(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = strconv.Quote(name)
	}
	return english.WordSeries(quoted, "or")
}
