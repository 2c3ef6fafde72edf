package main

import (
	"bytes"
	"fmt"
	"html"
	"math"
)

// chart draws a bar for each ratio. It has no background, and its colours have enough contrast with
// both white and black.
func chart(outcomes []outcome) []byte {
	const (
		width, left, right = 720, 150, 70
		top, pitch, bar    = 62, 44, 24
		ink, ours          = "#768390", "#2f81f7"
	)
	most := 1.0
	for _, o := range outcomes {
		most = max(most, o.ratio())
	}
	step := 5 * math.Ceil(most/40)
	x := func(ratio float64) float64 { return left + ratio/most*(width-left-right) }
	bottom := top + pitch*len(outcomes)

	var svg bytes.Buffer
	draw := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	draw(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" width="%[1]d" height="%[2]d" role="img" `+
		`font-family="system-ui, Helvetica, Arial, sans-serif" font-size="14" fill="%s">`, width, bottom+32, ink)
	draw(`<title>Temblor's events per CPU-second, as a multiple of its peer's</title>`)
	draw(`<text x="16" y="26" font-size="17" font-weight="bold">Events per CPU-second, as a multiple of the peer's</text>`)
	draw(`<text x="16" y="46" font-size="12">Longer is better. The grey part of each bar is the peer.</text>`)
	for tick := 0.0; tick <= most; tick += step {
		draw(`<path d="M%.1f %dV%d" stroke="%s" stroke-opacity="0.25"/>`, x(tick), top, bottom, ink)
		draw(`<text x="%.1f" y="%d" font-size="12" text-anchor="middle">%g×</text>`, x(tick), bottom+18, tick)
	}
	for i, o := range outcomes {
		y := top + pitch*i + (pitch-bar)/2
		draw(`<text x="%d" y="%d" text-anchor="end" font-weight="bold">%s</text>`, left-12, y+10, html.EscapeString(o.name))
		draw(`<text x="%d" y="%d" text-anchor="end" font-size="11">against %s</text>`, left-12, y+24, html.EscapeString(o.theirs.name))
		draw(`<rect x="%d" y="%d" width="%.1f" height="%d" fill="%s"/>`, left, y, x(o.ratio())-left, bar, ours)
		draw(`<rect x="%d" y="%d" width="%.1f" height="%d"/>`, left, y, x(1)-left, bar)
		draw(`<text x="%.1f" y="%d" font-weight="bold" fill="%s">%.1f×</text>`, x(max(1, o.ratio()))+8, y+17, ours, o.ratio())
	}
	draw(`</svg>`)
	return svg.Bytes()
}
