// Package spanprofile reads the Gecko profiles that spanmark writes back as the
// traces that they were made from, also after the viewer has saved them again.
// Package geckofile describes what is read.
package spanprofile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/geckofile"
	"github.com/spanmark/spanmark/internal/format/jsonstream"
	"github.com/spanmark/spanmark/internal/format/wallclock"
)

// Detect reports whether the input is a profile whose meta.importedFrom names spanmark.
func Detect(head []byte) bool {
	d := jsonstream.NewDocument(bytes.NewBuffer(head), format.DefaultOptions().Limits)
	if !findMember(d, "meta") || !findMember(d, "importedFrom") {
		return false
	}
	return d.Str() == geckofile.Origin
}

// findMember reads an object up to the value of the member with the given name.
func findMember(d *jsonstream.Decoder, name string) bool {
	for key := range d.Object() {
		if string(key) == name {
			return true
		}
		d.Skip()
	}
	return false
}

// Read yields the spans of a profile, or of several that follow each other. Of
// one that is damaged or cut short, it yields those that are intact.
func Read(in io.Reader, opt format.Options, sink format.Sink) error {
	return jsonstream.Read(in, opt.Limits, sink, func(d *jsonstream.Decoder) {
		(&reader{json: d, limits: opt.Limits, sink: sink}).readProfile()
	})
}

type reader struct {
	json   *jsonstream.Decoder
	limits format.Limits
	sink   format.Sink

	meta  *meta // Nil until it is read.
	table markerTable
	// copied is the memory that the copies of resources and scopes have taken, in all batches.
	copied int64
	// Whether any marker was only for show, and whether any was not.
	sawCopy, sawOriginal bool
}

func (r *reader) readProfile() {
	for name := range r.json.Object() {
		switch {
		case string(name) == "meta":
			r.readMeta()
		case string(name) != "threads":
			r.json.Skip()
		case r.meta == nil:
			r.json.Damagef("threads are left out: no meta that can be read comes before them")
			r.json.Skip()
		default:
			for range r.json.Records() {
				r.readThread()
			}
			if r.sawCopy && !r.sawOriginal {
				r.json.Damagef(`the profile was saved without the track "All spans", which holds its spans`)
			}
		}
	}
}

func (r *reader) readMeta() {
	m := decodeMeta(r.json)
	switch {
	case r.json.Failed() || m.ImportedFrom != geckofile.Origin:
	case m.Layout == 0:
		r.json.Stop(errors.New("the profile names spanmark as its origin, but has no meta.spanmarkLayout"))
	default:
		wallclock.CheckMillis("meta.startTime", float64(m.StartTime), r.sink)
		var err error
		r.meta, err = newMeta(m, r.limits, r.json.CountItem)
		r.report("the meta", err)
	}
}

func (r *reader) readThread() {
	for name := range r.json.Object() {
		if string(name) != "markers" {
			r.json.Skip()
			continue
		}
		for column := range r.json.Object() {
			r.readColumn(string(column))
		}
		r.finishTable()
	}
}

// report warns that something is left out or, past a limit, ends the reading.
func (r *reader) report(what string, err error) {
	if _, limit := errors.AsType[*format.LimitError](err); limit {
		r.json.Stop(err)
	} else if err != nil {
		message := fmt.Sprintf("%s is left out: %v", what, err)
		r.json.DamageOfKind(particulars.ReplaceAllString(message, ""), message)
	}
}

// particulars matches what differs between the messages of one kind of fault.
var particulars = regexp.MustCompile(`"(\\.|[^"])*"|\d+`)
