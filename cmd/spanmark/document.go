package main

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/spanmark/spanmark/internal/atomicfile"
	"github.com/spanmark/spanmark/internal/cli/htmlpage"
	"github.com/spanmark/spanmark/internal/cli/output"
	"github.com/spanmark/spanmark/internal/cli/termpage"
)

// A document holds the flags that say where and how report and diff write.
type document struct {
	*answers
	path                string
	asJSON, asHTML, all bool
	top                 int
}

func (ans *answers) newDocument(cmd *cobra.Command) *document {
	d, flags := &document{answers: ans, top: 20}, cmd.Flags()
	flags.StringVarP(&d.path, "output", "o", "-", "the `file` to write, or - for standard output")
	flags.BoolVar(&d.asJSON, "json", false, "write one JSON object, with every row of the tables")
	flags.BoolVar(&d.asHTML, "html", false, "write one HTML page, whatever the name of the output")
	flags.BoolVar(&d.all, "all", false, "list every row")
	flags.Var(count[int]{&d.top}, "top", "most rows in a table")
	return d
}

// rows returns the most of a table, or zero for all.
func (d *document) rows() int {
	if d.all {
		return 0
	}
	return d.top
}

// A filler writes a document to w. Text goes there by way of textPage.
type filler func(format output.ReportFormat, w io.Writer, textPage *termpage.Page) error

func (d *document) write(cmd *cobra.Command, names []string, fill filler) error {
	if d.all && cmd.Flags().Changed("top") {
		return usagef("--all lists every row; give --all or --top")
	}
	format, err := d.format()
	if err != nil {
		return err
	}
	if d.path == "-" || d.path == "/dev/stdout" {
		return fill(format, d.output(cmd), d.page(cmd))
	}
	if err := d.refuseInput(d.path, names); err != nil {
		return err
	}
	err = atomicfile.Write(d.path, 0o666, func(w io.Writer) error {
		w = watched{cmd.Context(), w, func(int) {}}
		return fill(format, w, termpage.New(w, cmp.Or(d.width, usualWidth), false))
	})
	if err == nil {
		d.app.say("wrote the %s to %s as %s", cmd.Name(), d.path, format)
	}
	return err
}

// pageOptions follows the reading of the inputs.
func (d *document) pageOptions(cmd *cobra.Command, title string) htmlpage.Options {
	page := htmlpage.Options{Top: d.rows(), Remarks: d.remarks(cmd)}
	// A file may be named after a value that is to be hidden.
	if len(d.redact) == 0 {
		page.Title = title
	}
	return page
}

func (d *document) format() (output.ReportFormat, error) {
	var chosen output.ReportFormat
	switch {
	case d.path == "":
		return "", usagef("the name of the output is empty; give -o FILE, or -o - for standard output")
	case d.asJSON && d.asHTML:
		return "", usagef("give --html or --json")
	case d.asJSON:
		chosen = output.JSON
	case d.asHTML:
		chosen = output.HTML
	}
	format, err := output.ChooseReport(d.path, chosen)
	if err != nil {
		return "", usageError{err}
	}
	return format, nil
}

// remarks tell the reader of a page what only its maker saw: the warnings and the command
// line. They name no value of a flag, which may be private.
func (d *document) remarks(cmd *cobra.Command) (remarks []string) {
	if d.sawDamage {
		remarks = append(remarks, "A part of the input was damaged or not understood, so spans may be missing.")
	}
	var filters []string
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if slices.Contains(f.Annotations[groupKey], "Filter flags") {
			filters = append(filters, "--"+f.Name)
		}
	})
	if len(filters) > 0 {
		remarks = append(remarks, "Only the traces chosen by "+strings.Join(filters, " and ")+" are counted.")
	}
	if len(d.redact) > 0 {
		remarks = append(remarks, "This page was made with --redact.")
	}
	return remarks
}
