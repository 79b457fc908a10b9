package main

import (
	"errors"
	"fmt"
	"html"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// draw writes a bar for each headline ratio. The background is painted so that a dark page can show it.
func (r *report) draw(file string, rows int64) error {
	const top, left, span, pitch = 48, 370, 380, 24
	bars := slices.DeleteFunc(slices.Clone(r.series), func(s *series) bool { return !s.charted })
	if len(bars) == 0 {
		return errors.New("nothing to draw: the chart needs the section core or peers")
	}
	slices.SortStableFunc(bars, func(a, b *series) int { return strings.Compare(a.scene, b.scene) })
	// Both sections measure Fulldelta. The later bar stays, which shares its rounds with the peers.
	longest := 1.0
	for i := len(bars) - 1; i >= 0; i-- {
		s := bars[i]
		longest = max(longest, median(s.over(s.base)))
		if slices.ContainsFunc(bars[i+1:], func(o *series) bool { return o.scene == s.scene && o.who == s.who }) {
			bars = slices.Delete(bars, i, i+1)
		}
	}

	var body strings.Builder
	y := top
	for i, s := range bars {
		if i == 0 || bars[i-1].scene != s.scene {
			y += 10
			fmt.Fprintf(&body, `<text x="12" y="%d" font-weight="bold">%s</text>`+"\n", y+14, html.EscapeString(s.scene))
		}
		ratio, colour := median(s.over(s.base)), "#9aa4af"
		if s.who == ours {
			colour = "#0b69c7"
		}
		width := span * ratio / longest
		fmt.Fprintf(&body, `<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%.1f" height="18" fill="%s"/><text x="%.1f" y="%d">%.2f</text>`+"\n",
			left-8, y+14, html.EscapeString(s.who), left, y, width, colour, left+max(width, span/longest)+6, y+14, ratio)
		y += pitch
	}
	return os.WriteFile(file, fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="810" height="%d" font-family="sans-serif" font-size="13" fill="#1f2328">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="12" y="26" font-size="15">Wall time at %s rows, as a multiple of reading the table once (dashed). Shorter is better.</text>
%s<path d="M%.1f %dV%d" stroke="#1f2328" stroke-dasharray="3 3"/>
</svg>
`, y+12, humanize.Comma(rows), &body, left+span/longest, top, y), 0o644)
}
