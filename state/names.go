package state

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// The folders of one table.
const (
	runsDir     = "runs/"
	partsDir    = "parts/"
	headDir     = "head/"
	prunedDir   = "pruned/"
	verdictsDir = "verdicts/"
)

const (
	numberPattern = `(\d{10}|[1-9]\d{10,17})`
	idPattern     = `[0-9A-Za-z-]{1,64}`
	maxNumber     = 1e18 - 2 // so that the next slot still fits numberPattern
)

// A file that matches none of these is not ours, and is neither read nor deleted.
var (
	manifestNames  = regexp.MustCompile(`^` + runsDir + numberPattern + `\.json$`)
	partNames      = regexp.MustCompile(`^` + partsDir + numberPattern + `-` + idPattern + `\.part$`)
	verdictNames   = regexp.MustCompile(`^` + verdictsDir + numberPattern + `(?:-` + idPattern + `)?$`)
	headNames      = regexp.MustCompile(`^` + headDir + numberPattern + `$`)
	watermarkNames = regexp.MustCompile(`^` + prunedDir + numberPattern + `-` + numberPattern + `-` + numberPattern + `$`)
	runIDs         = regexp.MustCompile(`^[0-9A-Za-z-]{1,40}$`)
)

func manifestName(slot int64) string { return fmt.Sprintf("%s%010d.json", runsDir, slot) }

func headName(slot int64) string { return fmt.Sprintf("%s%010d", headDir, slot) }

// newAttempt is random, so that two attempts at one run never share a file.
func newAttempt(slot int64, id string) string {
	return fmt.Sprintf("%010d-%s-%s", slot, id, strings.ToLower(rand.Text()[:12]))
}

func partName(attempt string, n int) string { return fmt.Sprintf("%s%s-%d.part", partsDir, attempt, n) }

// numbersIn returns the numbers in a name, or nil if it is not of that kind.
func numbersIn(kind *regexp.Regexp, name string) (numbers []int64) {
	if match := kind.FindStringSubmatch(name); match != nil {
		for _, digits := range match[1:] {
			n, _ := strconv.ParseInt(digits, 10, 64) // the pattern admits only what fits
			numbers = append(numbers, n)
		}
	}
	return numbers
}
