package jsonstream

import (
	"io"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/logscan"
)

// A Format is a JSON format of spans, whose records may lie among other output.
type Format struct {
	logscan.Form
	// NewReader returns a reader for the records of one input.
	NewReader func(format.Options, format.Sink) RecordReader
}

// A RecordReader reads the records of one format.
type RecordReader interface {
	// Record consumes an object or an array.
	Record(*Decoder)
	// Finish hands on what is held, after the last record.
	Finish() error
}

// Read reads the records of this format in src.
func (f Format) Read(src io.Reader, opt format.Options, sink format.Sink) error {
	return f.read(src, opt, sink, f.Form)
}

// ReadAny reads each value in src as a record of this format, whatever it looks like.
func (f Format) ReadAny(src io.Reader, opt format.Options, sink format.Sink) error {
	return f.read(src, opt, sink)
}

func (f Format) read(src io.Reader, opt format.Options, sink format.Sink, forms ...logscan.Form) error {
	r := f.NewReader(opt, sink)
	if err := Read(src, opt.Limits, sink, r.Record, forms...); err != nil {
		return err
	}
	return r.Finish()
}

// Read calls value for each record of r that has one of the forms, on the terms
// of [NewScanner]. It must consume the record.
func Read(r io.Reader, limits format.Limits, sink format.Sink, value func(*Decoder), forms ...logscan.Form) error {
	return NewScanner(r, limits, forms...).Read(sink, func(d *Decoder, _ int) { value(d) })
}

// Deliver calls send, which hands on what was intact of a record that may have
// failed. An error from it ends the reading. It is not for documents.
func (d *Decoder) Deliver(send func() error) {
	if d.src.err == nil {
		d.src.err = send()
		d.Stop(d.src.err)
	}
}
