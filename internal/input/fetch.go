package input

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/input/backend"
)

// DefaultMaxSearchTraces is the default of [Options.MaxSearchTraces].
const DefaultMaxSearchTraces = 2000

// fetch opens a URL.
func (f *File) fetch(address string, header backend.Header) (io.ReadCloser, error) {
	answer, err := backend.Get(f.ctx, address, header)
	if err != nil {
		return nil, err
	}
	if answer.Partial {
		f.damage = new(format.Missing("the server says that its answer is partial (206 Partial Content)"))
	}
	if answer.Limit.Traces > 0 {
		f.found = &foundTraces{limit: answer.Limit, ids: map[pcommon.TraceID]bool{}}
	}
	return download{answer, f}, nil
}

// foundTraces counts the traces in the answer to a search of Jaeger's.
type foundTraces struct {
	limit backend.SearchLimit
	ids   map[pcommon.TraceID]bool
}

func (t *foundTraces) add(td ptrace.Traces) {
	for _, resource := range td.ResourceSpans().All() {
		for _, scope := range resource.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				t.ids[span.TraceID()] = true
			}
		}
	}
}

// isFull reports whether the search stopped at its limit. An answer with more
// traces than that is from a server that has no such limit.
func (t *foundTraces) isFull() bool { return len(t.ids) == t.limit.Traces }

// A download is an answer that, like a file, ends with damage where it is cut short.
type download struct {
	io.ReadCloser
	f *File
}

func (d download) Read(p []byte) (int, error) {
	n, err := d.ReadCloser.Read(p)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		d.f.damage = new(format.Missing("the server's answer is cut short"))
		err = io.EOF
	}
	return n, err
}

const tempoSearch = "tempo-search"

// openSearch makes f, which holds the result of a search, stand for the traces that it lists.
func (f *File) openSearch(name string, opt Options) error {
	search, ok := backend.NewSearch(name)
	if !ok {
		return fmt.Errorf("%w: it is a Tempo search result, which lists traces without their spans; "+
			"give the search's URL, which ends in /api/search?…, and its traces are fetched", ErrUnknownFormat)
	}
	read := func(_ io.Reader, _ format.Options, sink format.Sink) error { return f.readSearch(search, opt, sink) }
	f.Format = Format{Name: tempoSearch, Title: "Tempo search", read: read}
	return nil
}

func (f *File) readSearch(search *backend.Search, opt Options, sink format.Sink) error {
	if err := search.Read(f, opt.Limits, sink); err != nil {
		return err
	}
	if most := cmp.Or(opt.MaxSearchTraces, DefaultMaxSearchTraces); len(search.IDs) > most {
		const what = "the number of traces that the search found"
		return &format.LimitError{What: what, Max: int64(most), Setting: format.SettingMaxSearchTraces}
	}
	if len(search.IDs) == 0 {
		sink.Warn(format.Note("it matched no trace"))
	}
	for _, id := range search.IDs {
		if err := f.readFoundTrace(search, id, opt, sink); err != nil {
			return err
		}
		// Together the traces are one input.
		if err := opt.CheckSize(f.read, f.read); err != nil {
			return err
		}
	}
	return nil
}

var errEmptyAnswer = errors.New("the answer holds no spans")

// readFoundTrace fetches one trace of a search. If that fails, the others are still of use.
func (f *File) readFoundTrace(search *backend.Search, id string, opt Options, all format.Sink) error {
	sink := &traceSink{Sink: all, id: id}
	var trace *File
	err := search.OpenTrace(id, func(address string) error {
		trace = &File{Options: opt.Options, ctx: f.ctx}
		return trace.open(address, opt)
	})
	defer trace.Close()
	if _, isLimit := errors.AsType[*format.LimitError](err); isLimit || f.ctx.Err() != nil {
		return cmp.Or(f.ctx.Err(), err)
	}
	if errors.Is(err, ErrUnknownFormat) || errors.Is(err, ErrNoSpans) {
		err = errEmptyAnswer
	}
	if err != nil {
		sink.Warn(format.Missing("it is left out: " + err.Error()))
		return nil
	}
	err = trace.Format.read(trace, trace.Options, sink)
	if trace.damage != nil {
		sink.Warn(*trace.damage)
	}
	if sink.spans == 0 {
		sink.Warn(format.Missing("it is left out: " + errEmptyAnswer.Error()))
	}
	f.read += trace.read
	return cmp.Or(trace.fault, err)
}

// A traceSink says which trace of a search a warning is about, and counts its spans.
type traceSink struct {
	format.Sink
	id    string
	spans int
}

func (s *traceSink) Traces(td ptrace.Traces) error {
	s.spans += td.SpanCount()
	return s.Sink.Traces(td)
}

func (s *traceSink) Warn(w format.Warning) {
	w.Message, w.Offset = "trace "+s.id+": "+w.String(), -1
	s.Sink.Warn(w)
}
