// Package htmlpage writes a report as one HTML file, which has no script and
// makes no request.
//
// It computes nothing about traces. It draws the sections of package report and
// the charts of package waterfall, as a terminal does. The frame, the text and the
// sections (frame.go, text.go, section.go and frame.html) know nothing of a report.
//
// A page is made of parts. Each is rendered and measured, and is kept only if it
// fits the [room] that is left, so no input makes a page larger than [MaxBytes].
package htmlpage

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"strings"

	"github.com/spanmark/spanmark/internal/cli/termpage"
)

// MaxBytes is a size that no page reaches.
const MaxBytes = 2_000_000

// tooLarge ends each note on something that was left out for lack of room.
const tooLarge = "left out to keep this page under 2 MB"

// Signature is how every page begins.
const Signature = `<!doctype html><html lang="en" data-generator="spanmark">`

var (
	//go:embed *.html
	templateFiles embed.FS
	templates     = template.Must(template.ParseFS(templateFiles, "*.html"))

	//go:embed style.css
	styleFile string
)

// render fills in a template. The templates and the types of their data are fixed, so
// only a mistake in this package makes it panic.
func render(name string, data any) template.HTML {
	var b strings.Builder
	if err := templates.ExecuteTemplate(&b, name, data); err != nil {
		panic(err)
	}
	return template.HTML(b.String())
}

// A room is the bytes that some parts of a page may still take.
type room struct{ left int }

// take reports whether a part fits, and if so counts it.
func (r *room) take(part template.HTML) bool {
	if len(part) > r.left {
		return false
	}
	r.left -= len(part)
	return true
}

// A frame is a whole page.
type frame struct {
	// Kind says what the page is, and Title what it is about.
	Kind, Title string
	Overview    []text
	// Remarks say what a reader must know to trust the figures.
	Remarks []text
	// Lead is what the page opens on.
	Lead     template.HTML
	Sections []section
}

// A section is a part of a page under a heading, to which the page's menu leads.
type section struct {
	Title, Subtitle string
	Body            []template.HTML
	// LeftOut says what did not fit, if anything.
	LeftOut string
}

func (f frame) render() template.HTML {
	// A browser takes the digest after it has changed Windows' line ends.
	style := strings.ReplaceAll(styleFile, "\r", "")
	digest := sha256.Sum256([]byte(style))
	policy := "default-src 'none'; base-uri 'none'; form-action 'none'; " +
		"style-src 'sha256-" + base64.StdEncoding.EncodeToString(digest[:]) + "'"
	return Signature + render("frame", struct {
		frame
		Policy string
		Style  template.CSS
	}{f, policy, template.CSS(style)})
}

func (f frame) write(w io.Writer) error {
	page := f.render()
	if len(page) >= MaxBytes {
		return fmt.Errorf("the page has %d bytes, which is a fault in spanmark", len(page))
	}
	_, err := io.WriteString(w, string(page))
	return err
}

// plain returns a string of an input as it is shown.
func plain(s string) string { return shorten(termpage.Plain.Text(s)[0].String(), longestPiece) }
