package input

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/jsonstream"
	"github.com/spanmark/spanmark/internal/format/logscan"
	"github.com/spanmark/spanmark/internal/termtext"
)

// records reads the JSON formats of spans. One input can hold several, as the
// log of several services does, so each record goes to the reader of its own.
type records struct {
	scanner *jsonstream.Scanner
	// formats has the format of each of the scanner's forms.
	formats []Format
	// only, if set, names the one format that is read.
	only string
	// printouts is what the other output has shown so far.
	printouts printoutSearch
}

// mayBeLog reports whether an input that starts in no known format is worth searching for records.
func mayBeLog(head []byte) bool {
	if _, err := tar.NewReader(bytes.NewReader(head)).Next(); err == nil {
		return false
	}
	if isPprof(head) || bytes.HasPrefix(head, []byte("\x7fELF")) {
		return false
	}
	mime := http.DetectContentType(head)
	if mime == "application/zip" || strings.HasPrefix(mime, "text/html") {
		return false
	}
	// Chrome's traces are large, and would be held whole.
	start := head[:min(len(head), 64)]
	return !bytes.HasPrefix(start, []byte("{")) || !jsonstream.HasKey(start, "traceEvents")
}

// findRecords reads up to the first record, whose format becomes the file's. If
// there is none, the guess that was made from the file's start holds, or its error.
func (f *File) findRecords(head []byte, guess Format, guessErr error, only string) error {
	r := &records{only: only}
	var forms []logscan.Form
	for _, candidate := range formats {
		if candidate.json != nil {
			r.formats, forms = append(r.formats, candidate), append(forms, candidate.json.Form)
		}
	}
	r.scanner = jsonstream.NewScanner(f, f.Options.Limits, forms...)
	r.scanner.ShowOther(r.printouts.see, r.printouts.seeValue)

	form, err := r.scanner.Peek()
	f.Format = guess
	if err == nil && only == "" {
		f.Format = r.formats[form]
	}
	f.Format.read = r.read
	switch {
	case !errors.Is(err, io.EOF):
		return err
	case guessErr == nil && int64(len(head)) == f.read && jsontext.Value(head).IsValid():
		// The file is one small value. The reader may know what it is, such as an answer without spans.
		f.Format.read = func(_ io.Reader, opt format.Options, sink format.Sink) error {
			return guess.json.ReadAny(bytes.NewReader(head), opt, sink)
		}
	case len(r.printouts.found()) > 0:
		p := r.printouts.found()[0]
		return unreadSpans{"it is the output of " + p.what + "; " + p.advice}
	}
	return guessErr
}

// read reads the rest of the file, which the scanner has.
func (r *records) read(_ io.Reader, opt format.Options, sink format.Sink) error {
	readers := make([]jsonstream.RecordReader, len(r.formats))
	for i, f := range r.formats {
		readers[i] = f.json.NewReader(opt, sink)
		if r.only != "" && f.Name != r.only {
			readers[i] = &skipper{sink: sink, format: f.Name}
		}
	}
	// If no span can be read, the first warning is given as the cause.
	r.printouts.warn(sink, false)
	err := r.scanner.Read(sink, func(d *jsonstream.Decoder, form int) { readers[form].Record(d) })
	if err != nil {
		return err
	}
	for _, reader := range readers {
		if err := reader.Finish(); err != nil {
			return err
		}
	}
	r.printouts.warn(sink, !r.scanner.SawBroken())
	return nil
}

// A skipper counts the records of a format that the user does not want.
type skipper struct {
	sink    format.Sink
	format  string
	records int
}

func (s *skipper) Record(d *jsonstream.Decoder) {
	s.records++
	d.Skip()
}

func (s *skipper) Finish() error {
	if s.records > 0 {
		const message = "skipped %s of the format %s, as --from names another"
		s.sink.Warn(format.Note(fmt.Sprintf(message, termtext.Count(s.records, "record"), s.format)))
	}
	return nil
}
