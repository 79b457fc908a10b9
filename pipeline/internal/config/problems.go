package config

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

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
	file string
	list []problem
}

// add drops repeats, since each table meets a mistake in "defaults" again.
func (p *problems) add(line int, format string, args ...any) {
	if next := (problem{line, fmt.Sprintf(format, args...)}); !p.full() && !slices.Contains(p.list, next) {
		p.list = append(p.list, next)
	}
}

func (p *problems) full() bool { return len(p.list) >= maxGathered }

func (p *problems) err() error {
	if len(p.list) == 0 {
		return nil
	}
	slices.SortStableFunc(p.list, func(a, b problem) int { return cmp.Compare(a.line, b.line) })
	var lines []string
	for _, one := range p.list[:min(len(p.list), maxShown)] {
		lines = append(lines, fmt.Sprintf("%s:%d: %s", p.file, one.line, one.text))
	}
	if len(p.list) > maxShown {
		lines = append(lines, fmt.Sprintf("%s: there are more problems than these %d", p.file, maxShown))
	}
	return fault.Config("%s", strings.Join(lines, "\n"))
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
	last := len(quoted) - 1
	if last == 0 {
		return quoted[0]
	}
	return strings.Join(quoted[:last], ", ") + " or " + quoted[last]
}
