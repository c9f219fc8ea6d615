// Package jfr reads Java Flight Recorder files and yields a marker for each
// event. What an event holds is told by the file's own metadata, so types that
// a program defines are read like the JDK's.
//
// A file is a row of chunks, each with metadata, constant pools and events in
// no fixed order. The first pass checks every record, indexes the pools and
// learns what events say of one another: which JVM wrote them, the parents of
// class loaders, the weights of samples, and the phases of each collection.
// The second yields markers.
package jfr

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spanmark/spanmark/internal/format"
)

// Detect reports whether head is the start of a recording.
func Detect(head []byte) bool { return bytes.HasPrefix(head, []byte(magic)) }

// Read yields the events of a recording.
func Read(r io.Reader, opt format.Options, sink format.Sink) error {
	data, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	if !Detect(data) {
		return errors.New("no JFR header")
	}
	if len(data) >= headerSize && !readable(data) {
		major, minor := be.Uint16(data[4:]), be.Uint16(data[6:])
		return fmt.Errorf("JFR version is %d.%d, want 2, which OpenJDK writes since 11 and 8u262", major, minor)
	}
	f := &file{
		data: data, sink: sink, limits: opt.Limits,
		schemas: schemas{}, texts: map[string]string{}, noted: map[string]bool{},
	}
	chunks := f.index()
	for i, c := range chunks {
		f.yield(c)
		chunks[i] = nil
	}
	return f.err
}

// A file is what the chunks of a recording share.
type file struct {
	data   []byte
	sink   format.Sink
	limits format.Limits
	// err is the first error of the sink or a limit. It ends the reading.
	err error

	schemas schemas
	// texts holds short strings, which events repeat, so that markers share them.
	texts map[string]string
	noted map[string]bool
	// built counts the bytes that references have expanded to.
	built int64
	// emptyElements counts the elements of metadata that say nothing.
	emptyElements int
}

func (f *file) index() []*chunk {
	chunks := f.describe(slices.Collect(f.chunks()))
	var vm *jvm
	for _, c := range chunks {
		f.scan(c)
		vm = f.learn(c, vm)
		if f.err != nil {
			return nil
		}
	}
	return chunks
}

func (f *file) yield(c *chunk) {
	if f.err != nil {
		return
	}
	c.jvm.settle()
	d := newDecoder(f, c)
	for _, s := range c.sound {
		for at := s.from; at < s.to && f.err == nil; {
			body, typ, next := c.frame(at)
			if typ != typeMetadata && typ != typeCheckpoint {
				m, p := d.event(body, typ)
				if p.isSample {
					d.weigh(m, c.offset+at)
				}
				c.jvm.link(m, p.gc, c.offset+at)
				if f.err == nil {
					f.err = f.sink.Marker(m)
				}
			}
			at = next
		}
	}
}

// build charges n bytes that are about to be built from references, and reports
// whether they may be. A few bytes can refer to a stack or a structure of any
// size, so a file is bounded in what it expands to, as a compressed one is.
func (f *file) build(n int) bool {
	f.built += int64(n)
	if err := f.limits.CheckSize(int64(len(f.data)), f.built); err != nil && f.err == nil {
		f.err = fmt.Errorf("unpacking stacks and constants: %w", err)
	}
	return f.err == nil
}

// passes takes the result of a limit's check, and reports whether the reading goes on.
func (f *file) passes(err error) bool {
	if f.err == nil {
		f.err = err
	}
	return f.err == nil
}

func (f *file) damaged(offset int, message string, args ...any) {
	f.sink.Warn(format.Damaged(int64(offset), fmt.Sprintf(message, args...)))
}

func (f *file) noteOnce(message string) {
	if !f.noted[message] {
		f.noted[message] = true
		f.sink.Warn(format.Note(message))
	}
}
