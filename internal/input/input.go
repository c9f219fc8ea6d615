// Package input turns whatever a user points at into batches of spans.
//
// [Open] unpacks an input and tells its format by content. A [Reader] calls
// that format's reader, passes markers through package mapper, and tidies
// the spans: it drops exact repeats, repairs invalid UTF-8, and names the
// service where none is named.
package input

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/recording"
	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/marker"
)

// Errors that say why an input holds nothing to read. Any other error is about
// an input of a known format, or about reaching it.
var (
	ErrEmpty         = errors.New("it is empty")
	ErrUnknownFormat = errors.New("not a format that spanmark reads")
	ErrNoSpans       = errors.New("found no spans")
)

// Options say how inputs are read.
type Options struct {
	// Options.Name and Options.ModTime are set for each input.
	format.Options

	// Rules apply after the default rules of each source.
	Rules mapper.Rules
	// KeepAll turns off the dropping that the default rules do.
	KeepAll bool
	// MaxMarkers and MaxOpenIntervals bound the mapper. Zero means its default.
	MaxMarkers, MaxOpenIntervals int

	// Alone promises that a Reader gets one input only, which can spare it the
	// search for repeats.
	Alone bool
	// EmitProto, if set, may be given some spans of an input that is Alone, in
	// place of yield. See [mapper.FileOptions].
	EmitProto func(request []byte, spans int) error

	// Stdin is the input named "-".
	Stdin io.Reader
	// Progress, if set, is told of bytes as they are read, before decompression.
	Progress func(bytes int)
}

// A Reader reads inputs that belong together: it yields no span twice, even
// from two of them. For that it keeps a digest of each span. It is not safe for
// concurrent use.
type Reader struct {
	opt        Options
	tidy       *tidier
	recordings recording.Series
}

// NewReader returns a reader that has seen no span.
func NewReader(opt Options) *Reader { return &Reader{opt: opt, tidy: newTidier()} }

// Read reads a file, "-" or an http(s) URL. It hands each batch to yield, which
// then owns it. An error from yield or ctx ends the reading and is returned as
// it is; other errors name the input. The summary is valid in either case.
func (r *Reader) Read(ctx context.Context, name string, yield func(ptrace.Traces) error) (Summary, error) {
	f, err := Open(ctx, name, r.opt)
	if err != nil {
		return Summary{Name: displayName(name)}, err
	}
	defer f.Close()
	return r.ReadFile(f, yield)
}

// ReadFile is [Reader.Read] for an input that is open.
func (r *Reader) ReadFile(f *File, yield func(ptrace.Traces) error) (Summary, error) {
	sum := Summary{Name: f.Name, Format: f.Format, Compression: f.Compression}
	recovers := r.opt.Unacknowledged && f.Format.Name == Recording
	defaults, err := mapper.DefaultRules(f.Format.Name, r.opt.KeepAll)
	if recovers {
		defaults, err = mapper.ParseRules([]byte(recording.OwedRules))
	}
	if err != nil {
		return sum, err
	}
	var stopped error
	untidied := r.opt.Alone && f.Format.onlyMarkers
	opt := mapper.FileOptions{
		Rules:            slices.Concat(defaults, r.opt.Rules),
		MaxMarkers:       r.opt.MaxMarkers,
		MaxOpenIntervals: r.opt.MaxOpenIntervals,
		HoldSpans:        f.Format.lateMarkers,
	}
	if untidied && r.opt.EmitProto != nil {
		opt.EmitProto = func(request []byte, spans int) error {
			sum.Spans += spans
			if stopped = f.ctx.Err(); stopped == nil {
				stopped = r.opt.EmitProto(request, spans)
			}
			return stopped
		}
	}
	mapping := mapper.NewFile(opt, func(td ptrace.Traces) error {
		if recovers {
			recording.KeepOwed(td)
		}
		nameServices(td)
		if untidied {
			sum.Spans += td.SpanCount()
		} else {
			r.tidy.batch(td, &sum)
		}
		if stopped = f.ctx.Err(); stopped == nil && td.SpanCount() > 0 {
			stopped = yield(td)
		}
		return stopped
	})

	if f.Format.Name == Recording && !r.opt.Alone {
		var repeats int
		repeats, err = r.recordings.Read(f, f.Options, sink{mapping, &sum})
		sum.Repeats += repeats
	} else {
		err = f.Format.read(f, f.Options, sink{mapping, &sum})
	}
	if f.fault != nil {
		err = f.fault // The reader may have taken it for damage.
	}
	if f.damage != nil {
		sum.warn(*f.damage)
	}
	if err == nil {
		err = mapping.Finish()
	}
	sum.noteGaps()
	sum.Bytes, sum.Mapping = f.read, mapping.Stats()
	if err == nil && sum.Spans+sum.Repeats == 0 {
		err = fmt.Errorf("%w in this %s%s", ErrNoSpans, f.Format.Title, sum.whyNone())
	}
	if stopped != nil {
		return sum, stopped
	}
	return sum, f.blame(err)
}

type sink struct {
	mapper *mapper.File
	sum    *Summary
}

func (s sink) Traces(td ptrace.Traces) error { return asLimit(s.mapper.AddTraces(td)) }
func (s sink) Marker(m *marker.Marker) error { return asLimit(s.mapper.Add(m)) }
func (s sink) Warn(w format.Warning)         { s.sum.warn(w) }

// asLimit makes the error of a full mapper that of a limit, which names a flag.
func asLimit(err error) error {
	if err == nil {
		return nil
	}
	full, ok := errors.AsType[*mapper.FullError](err)
	if !ok {
		return err
	}
	setting := format.SettingMaxMarkers
	if full.Option == mapper.OptionMaxOpenIntervals {
		setting = format.SettingMaxOpenIntervals
	}
	return &format.LimitError{What: full.What, Max: full.Max, Setting: setting}
}
