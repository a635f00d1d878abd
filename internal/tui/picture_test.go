package tui

import (
	"cmp"
	"fmt"
	"html"
	"path/filepath"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"github.com/etcdscope/etcdscope/internal/testkit"
)

const (
	pictureColumns, pictureRows = 120, 24
	cellWidth, cellHeight       = 9, 19
	pictureMargin               = 14
	paper, ink, faintInk        = "#1b1e28", "#d5d9e4", "#7f879c"
)

var (
	inks = map[string]string{"31": "#f4717f", "32": "#8fd18b", "33": "#e9c46f", "35": "#c79bf0", "36": "#67c9d8"}
	// Fonts leave gaps in the lines of a frame, so those are drawn, from the middle of their cell.
	strokes = map[rune]string{
		'─': "m-4.5 0h9", '│': "m0-9.5v19", '├': "h4.5m-4.5-9.5v19", '┤': "h-4.5m4.5-9.5v19",
		'╭': "m4.5 0q-4.5 0-4.5 5v4.5", '╮': "m-4.5 0q4.5 0 4.5 5v4.5", '╰': "m4.5 0q-4.5 0-4.5-5v-4.5", '╯': "m-4.5 0q4.5 0 4.5-5v-4.5",
	}
)

// TestPicture holds the README's picture to what the interface draws.
func TestPicture(t *testing.T) {
	u := sit(t, pictureColumns, pictureRows, sample(t))
	screens := []string{u.View().Content, u.types(":tunings space ops/pruned enter enter").View().Content}
	width, each := pictureColumns*cellWidth+2*pictureMargin, pictureRows*cellHeight+2*pictureMargin
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-size="15" font-family="Menlo,'DejaVu Sans Mono',Consolas,monospace">`+"\n",
		width, len(screens)*(each+pictureMargin)-pictureMargin)
	svg.WriteString("<title>etcdscope --demo: the resources, worst first, and one object as stored and as served</title>\n")
	for i, screen := range screens {
		top := i * (each + pictureMargin)
		fmt.Fprintf(&svg, `<rect y="%d" width="%d" height="%d" rx="10" fill="%s"/>`+"\n", top, width, each, paper)
		for row, text := range strings.Split(screen, "\n") {
			drawRow(&svg, text, top+pictureMargin+row*cellHeight)
		}
	}
	golden(t, filepath.Join(testkit.Root(), "docs/tui.svg"), svg.String()+"</svg>\n")
}

func drawRow(svg *strings.Builder, row string, y int) {
	var pen pen
	x, tones := pictureMargin, ownTones.FindAllString(row, -1)
	for i, text := range ownTones.Split(row, -1) {
		pen.draw(svg, text, x, y)
		if x += ansi.StringWidth(text) * cellWidth; i < len(tones) {
			pen.take(tones[i])
		}
	}
	svg.WriteString("\n")
}

type pen struct {
	colour        string
	bold, inverse bool
}

func (p *pen) take(tone string) {
	for code := range strings.SplitSeq(strings.Trim(tone, "\x1b[m"), ";") {
		switch code {
		case "":
			*p = pen{}
		case "1":
			p.bold = true
		case "2":
			p.colour = faintInk
		case "7":
			p.inverse = true
		default:
			p.colour = inks[code]
		}
	}
}

func (p *pen) draw(svg *strings.Builder, text string, x, y int) {
	colour, weight := cmp.Or(p.colour, ink), map[bool]string{true: ` font-weight="bold"`}[p.bold]
	if p.inverse && text != "" {
		fmt.Fprintf(svg, `<rect x="%d" y="%d" width="%d" height="%d" fill="%s"/>`, x, y, ansi.StringWidth(text)*cellWidth, cellHeight, colour)
		colour = paper
	}
	for word := range strings.SplitSeq(text, " ") {
		width, runes := ansi.StringWidth(word)*cellWidth, []rune(word)
		switch {
		case word == "":
		case strokes[runes[0]] != "":
			fmt.Fprintf(svg, `<path fill="none" stroke="%s" d="%s"/>`, colour, frame(runes, x, y))
		default:
			fmt.Fprintf(svg, `<text x="%d" y="%d" textLength="%d" fill="%s"%s>%s</text>`, x, y+14, width, colour, weight, html.EscapeString(word))
		}
		x += width + cellWidth
	}
}

func frame(runes []rune, x, y int) (path string) {
	if strings.Trim(string(runes), "─") == "" {
		return fmt.Sprintf("M%d %d.5h%d", x, y+cellHeight/2, len(runes)*cellWidth)
	}
	for i, r := range runes {
		path += fmt.Sprintf("M%d.5 %d.5%s", x+i*cellWidth+cellWidth/2, y+cellHeight/2, strokes[r])
	}
	return path
}
