// Package input turns whatever a user points at into batches of spans.
//
// [Open] unpacks an input and tells its format by content. A [Reader] calls
// that format's reader, passes markers through package mapper, and tidies
// the spans: it drops exact repeats, repairs invalid UTF-8, and names the
// service where none is named. It tidies them in their encoded form, so what the
// mapper makes is decoded only if the caller asks for pdata.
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
	"github.com/spanmark/spanmark/internal/input/backend"
	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/internal/mapper/pdatamap"
	"github.com/spanmark/spanmark/internal/mapper/rules"
	"github.com/spanmark/spanmark/internal/mapper/rules/defaults"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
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

	// From, if set, is one of [FormatNames]. Inputs are then read as that format only.
	From string

	// Rules apply after the default rules of each source.
	Rules rules.List
	// KeepAll turns off the dropping that the default rules do.
	KeepAll bool
	// MaxMarkers and MaxOpenIntervals bound the mapper. Zero means its default.
	MaxMarkers, MaxOpenIntervals int

	// Header is sent with each request for a URL, but not after a redirect to another origin.
	Header backend.Header
	// MaxSearchTraces bounds the traces that are fetched for one search. Zero means its default.
	MaxSearchTraces int

	// Owed, if set, narrows recordings.
	Owed *OwedOptions

	// Alone promises that a Reader gets one input only, which can spare it the
	// search for repeats.
	Alone bool

	// Stdin is the input named "-".
	Stdin io.Reader
	// Progress, if set, is told of bytes as they are read, before decompression.
	Progress func(bytes int)
}

// A Reader reads inputs that belong together: it yields no span twice, even
// from two of them. For that it keeps a digest of each span. It is not safe for
// concurrent use.
type Reader struct {
	opt     Options
	history *history
	tidy    *tidier
}

// NewReader returns a reader that has seen no span.
func NewReader(opt Options) *Reader {
	h := newHistory()
	return &Reader{opt: opt, history: h, tidy: newTidier(h)}
}

// Read reads a file, "-" or an http(s) URL. It hands each batch to yield, which
// owns its pdata, and may use its bytes during the call. An error from yield or
// ctx ends the reading and is returned as it is; other errors name the input.
// The summary is valid in either case.
func (r *Reader) Read(ctx context.Context, name string, yield func(otlpdata.Batch) error) (Summary, error) {
	f, err := Open(ctx, name, r.opt)
	if err != nil {
		_, holdsSpans := errors.AsType[unreadSpans](err)
		return Summary{Name: displayName(name), Damaged: holdsSpans}, err
	}
	defer f.Close()
	return r.ReadFile(f, yield)
}

// ReadFile is [Reader.Read] for an input that is open.
func (r *Reader) ReadFile(f *File, yield func(otlpdata.Batch) error) (Summary, error) {
	sum := Summary{Name: f.Name, Format: f.Format, Compression: f.Compression}
	defaultRules, err := defaults.For(f.Format.Name, r.opt.KeepAll)
	if err != nil {
		return sum, err
	}
	opt := mapper.FileOptions{
		Rules:            slices.Concat(defaultRules, r.opt.Rules),
		MaxMarkers:       r.opt.MaxMarkers,
		MaxOpenIntervals: r.opt.MaxOpenIntervals,
	}
	s := &sink{reader: r, file: f, sum: &sum, yield: yield, mapping: f.Format.lateMarkers}
	s.mapper = pdatamap.NewFile(pdatamap.FileOptions{FileOptions: opt, HoldSpans: f.Format.lateMarkers}, s.emit)

	readsOwed := f.Format.Name == Recording && r.opt.Owed != nil
	r.history.leftOut = 0
	switch {
	case readsOwed:
		err = s.readOwed(r.opt.Owed, opt)
	case f.Format.Name == Recording && !r.opt.Alone:
		err = recording.ReadNew(f, f.Options, s, r.history)
	default:
		err = f.Format.read(f, f.Options, s)
	}
	if f.fault != nil {
		err = f.fault // The reader may have taken it for damage.
	}
	if f.damage != nil {
		sum.warn(*f.damage)
	}
	if f.found != nil && f.found.isFull() {
		sum.warn(f.found.limit.Reached())
	}
	if err == nil {
		err = s.mapper.Finish()
	}
	sum.noteGaps()
	sum.addCounts()
	sum.Bytes = f.read
	if !readsOwed {
		sum.Mapping = s.mapper.Stats()
	}
	if err == nil && sum.Spans+sum.Repeats+r.history.leftOut == 0 {
		err = fmt.Errorf("%w in this %s%s", ErrNoSpans, f.Format.Title, sum.whyNone(defaultRules))
	}
	if s.stopped != nil {
		return sum, s.stopped
	}
	return sum, f.blame(err)
}

// A sink takes what the reader of one file finds, and sees it through the mapper
// and the tidier to yield.
type sink struct {
	reader *Reader
	file   *File
	sum    *Summary
	mapper *pdatamap.File
	yield  func(otlpdata.Batch) error

	// mapping says that markers have come, or may come after their spans. Until
	// then the mapper has no use for spans.
	mapping bool
	// stopped is the error of yield or of the context.
	stopped error
}

var _ format.RequestSink = (*sink)(nil)

func (s *sink) Warn(w format.Warning) {
	w.Message = s.reader.opt.Header.Hide(w.Message)
	s.sum.warn(w)
}

func (s *sink) Marker(m *marker.Marker) error {
	s.mapping = true
	return asLimit(s.mapper.Add(m))
}

func (s *sink) Traces(td ptrace.Traces) error { return s.Request(nil, td) }

// Request takes a batch with its request, which is nil if the reader has none.
func (s *sink) Request(request []byte, td ptrace.Traces) error {
	if s.file.found != nil {
		s.file.found.add(td)
	}
	s.mapping = s.mapping || otlpdata.HasMarkers(td)
	if s.mapping {
		s.sum.noteUnknownFields(request)
		return asLimit(s.mapper.AddTraces(td))
	}
	return s.emit(otlpdata.Both(request, td))
}

// emit tidies a batch in which no marker is left, and yields it.
func (s *sink) emit(b otlpdata.Batch) error {
	b, err := nameServices(b)
	if err != nil {
		return err
	}
	if s.reader.opt.Alone && s.file.Format.onlyMarkers {
		s.sum.Spans += b.SpanCount()
	} else {
		b, err = s.reader.tidy.batch(b, s.sum)
	}
	if err != nil {
		return err
	}
	s.stopped = s.file.ctx.Err()
	if s.stopped == nil && b.SpanCount() > 0 {
		s.stopped = s.yield(b)
	}
	return s.stopped
}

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
