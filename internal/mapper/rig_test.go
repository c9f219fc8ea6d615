package mapper_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/internal/mapper/pdatamap"
	"github.com/spanmark/spanmark/internal/mapper/rules"
	"github.com/spanmark/spanmark/internal/mapper/rules/ruleyaml"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
	"github.com/spanmark/spanmark/markermap"
)

// Tests count time in milliseconds from epoch.
const epoch = int64(1_700_000_000_000_000_000)

func ms(n int64) int64 { return epoch + n*1e6 }

var (
	t0       = time.Unix(1000, 0)
	service  = &marker.Process{Attributes: []attribute.KeyValue{attribute.String("service.name", "shop")}}
	other    = &marker.Process{Attributes: []attribute.KeyValue{attribute.String("service.name", "bank")}}
	theTrace = trace.TraceID{0xaa, 1}
	theSpan  = trace.SpanID{0xbb, 1}
)

// A mark is a marker that a test builds up.
type mark marker.Marker

func newMark(name string, phase marker.Phase, start, end int64) mark {
	return mark{
		Name:    name,
		Phase:   phase,
		Start:   start,
		End:     end,
		Process: service,
		Thread:  marker.Thread{ID: 1, Name: "main"},
	}
}

func interval(name string, start, end int64) mark {
	return newMark(name, marker.Interval, ms(start), ms(end))
}
func instant(name string, at int64) mark { return newMark(name, marker.Instant, ms(at), 0) }
func begin(name string, at int64) mark   { return newMark(name, marker.Start, ms(at), 0) }
func finish(name string, at int64) mark  { return newMark(name, marker.End, 0, ms(at)) }

func (m mark) on(thread int64) mark              { m.Thread = marker.Thread{ID: thread}; return m }
func (m mark) in(p *marker.Process) mark         { m.Process = p; return m }
func (m mark) keyed(key string) mark             { m.Key, m.Async = key, true; return m }
func (m mark) async() mark                       { m.Async = true; return m }
func (m mark) id(n byte) mark                    { m.ID = trace.SpanID{n}; return m }
func (m mark) childOf(n byte) mark               { m.Parent = trace.SpanID{n}; return m }
func (m mark) underSpan() mark                   { m.Trace, m.Parent = theTrace, theSpan; return m }
func (m mark) inTrace() mark                     { m.Trace = theTrace; return m }
func (m mark) typed(s *marker.Schema) mark       { m.Schema = s; return m }
func (m mark) marker() *marker.Marker            { return (*marker.Marker)(&m) }
func (m mark) with(f ...attribute.KeyValue) mark { m.Fields = f; return m }

// output gathers what a mapper emits.
type output struct{ batches []ptrace.Traces }

func (o *output) emit(td ptrace.Traces) { o.batches = append(o.batches, td) }

func (o *output) spans() []spantest.Span { return spantest.Spans(o.batches...) }

func (o *output) one(tb testing.TB, name string) spantest.Span {
	tb.Helper()
	found := spantest.Named(o.spans(), name)
	if len(found) != 1 {
		tb.Fatalf("%d spans are named %q, want 1, in %s", len(found), name, o.outline())
	}
	return found[0]
}

// outline writes the spans as nested text, in order of time: a synthetic span
// is <name>, an event is *name, and a missing parent is ^.
func (o *output) outline() string {
	spans := o.spans()
	slices.SortStableFunc(spans, func(a, b spantest.Span) int { return int(a.StartTimestamp() - b.StartTimestamp()) })
	present, children := map[spanRef]bool{}, map[spanRef][]spantest.Span{}
	for _, s := range spans {
		present[refOf(s.Span)] = true
		children[parentRef(s)] = append(children[parentRef(s)], s)
	}
	var write func(spantest.Span) string
	write = func(s spantest.Span) string {
		text := s.Name()
		if s.Attr(marker.KeySynthetic) == "true" {
			text = "<" + text + ">"
		}
		var inside []string
		for _, event := range s.Events().All() {
			inside = append(inside, "*"+event.Name())
		}
		for _, child := range children[refOf(s.Span)] {
			inside = append(inside, write(child))
		}
		if inside != nil {
			text += "(" + strings.Join(inside, " ") + ")"
		}
		return text
	}
	var tops []string
	for _, s := range spans {
		if s.ParentSpanID().IsEmpty() {
			tops = append(tops, write(s))
		} else if !present[parentRef(s)] {
			tops = append(tops, "^"+write(s))
		}
	}
	return strings.Join(tops, " ")
}

type spanRef struct {
	trace trace.TraceID
	id    trace.SpanID
}

func refOf(s ptrace.Span) spanRef {
	return spanRef{trace.TraceID(s.TraceID()), trace.SpanID(s.SpanID())}
}

func identify(s ptrace.Span, ref spanRef) {
	s.SetTraceID(pcommon.TraceID(ref.trace))
	s.SetSpanID(pcommon.SpanID(ref.id))
}

func parentRef(s spantest.Span) spanRef {
	return spanRef{trace.TraceID(s.TraceID()), trace.SpanID(s.ParentSpanID())}
}

func (o *output) want(tb testing.TB, outline string) {
	tb.Helper()
	if got := o.outline(); got != outline {
		tb.Errorf("spans are\n\t%s\nwant\n\t%s", got, outline)
	}
}

// times returns a span's start and end, in milliseconds from epoch.
func times(s spantest.Span) string {
	in := func(t pcommon.Timestamp) float64 { return float64(int64(t)-epoch) / 1e6 }
	return fmt.Sprint(in(s.StartTimestamp()), "-", in(s.EndTimestamp()))
}

type fataler interface {
	Helper()
	Fatalf(string, ...any)
}

func equal[T any](tb fataler, what string, got, want T) {
	tb.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		tb.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func must(tb fataler, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatalf("%v", err)
	}
}

func rulesOf(tb fataler, text string) rules.List {
	tb.Helper()
	list, err := ruleyaml.Parse([]byte(text))
	must(tb, err)
	return list
}

// checkAccounts checks the equations that Stats promises, against the output.
func checkAccounts(tb fataler, s mapper.Stats, o *output) {
	tb.Helper()
	equal(tb, "held", s.Held, mapper.Load{})
	equal(tb, "starts", s.Paired+s.Unfinished, s.Starts)
	equal(tb, "ends", s.Paired+s.StartUnknown, s.Ends)
	equal(
		tb,
		"markers out",
		s.Spans+s.Events+s.Merged+s.Dropped+s.Delivered,
		s.Instants+s.Intervals+s.Paired+s.Unfinished+s.StartUnknown,
	)
	var spans, events int64
	for _, span := range o.spans() {
		events += int64(span.Events().Len())
		if span.Scope.Scope().Name() != ordinaryScope {
			spans++
		}
	}
	equal(tb, "spans and events written", [2]int64{spans, events}, [2]int64{s.Spans + s.Synthetic, s.Events})
}

type fileRig struct {
	output
	*pdatamap.File
}

func holdSpans(opt *pdatamap.FileOptions) { opt.HoldSpans = true }

func newFileRig(opt mapper.FileOptions, changes ...func(*pdatamap.FileOptions)) *fileRig {
	all := pdatamap.FileOptions{FileOptions: opt}
	for _, change := range changes {
		change(&all)
	}
	f := &fileRig{}
	f.File = pdatamap.NewFile(all, otlpdata.Decoding(func(td ptrace.Traces) error {
		f.emit(td)
		return nil
	}))
	return f
}

func (f *fileRig) add(tb fataler, marks ...mark) {
	tb.Helper()
	for _, m := range marks {
		must(tb, f.Add(m.marker()))
	}
}

func (f *fileRig) finish(tb fataler) *fileRig {
	tb.Helper()
	must(tb, f.Finish())
	checkAccounts(tb, f.Stats(), &f.output)
	return f
}

func mapFile(tb fataler, rules string, marks ...mark) *fileRig {
	tb.Helper()
	f := newFileRig(mapper.FileOptions{Rules: rulesOf(tb, rules)})
	f.add(tb, marks...)
	return f.finish(tb)
}

const rigWait, rigMaxOpen = time.Second, time.Minute

// A streamRig is a stream with a clock.
type streamRig struct {
	output
	*mapper.Stream
	now time.Time
	// spanOf has the span that each marker went into, by the marker's number.
	spanOf map[int64]trace.SpanID
}

func newStreamRig(opt mapper.StreamOptions) *streamRig {
	s := &streamRig{now: t0, spanOf: map[int64]trace.SpanID{}}
	opt.Wait, opt.MaxOpen = rigWait, rigMaxOpen
	batches := pdatamap.Batcher{Emit: func(b *pdatamap.Batch) { s.emit(b.Traces()) }}
	s.Stream = mapper.NewStream(opt, func(span *mapper.Span) {
		for _, number := range span.Markers {
			s.spanOf[number] = span.ID
		}
		batches.Add(span)
		batches.Flush()
	})
	return s
}

func (s *streamRig) add(marks ...mark) {
	for _, m := range marks {
		s.Add(m.marker(), s.now)
	}
}

func (s *streamRig) after(d time.Duration) {
	s.now = s.now.Add(d)
	s.Flush(s.now)
}

// send takes a batch as the processor does.
func (s *streamRig) send(td ptrace.Traces) {
	request := pdatamap.Begin(s.Stream, td)
	s.emit(request.Spans())
	request.Commit(s.now, nil)
}

// close also checks that the stream has let go of everything.
func (s *streamRig) close(tb fataler) {
	tb.Helper()
	s.Close()
	checkAccounts(tb, s.Stats(), &s.output)
	equal(tb, "groups and entries left", s.Entries(), 0)
}

func encode(marks ...mark) ptrace.Traces {
	e := markermap.NewEncoder()
	for _, m := range marks {
		e.Add(m.marker())
	}
	return e.Take()
}

const ordinaryScope = "ordinary"

// withRequestSpan adds the ordinary span that underSpan names to a batch.
func withRequestSpan(td ptrace.Traces) ptrace.Traces {
	rs := td.ResourceSpans().AppendEmpty()
	rs.Resource().Attributes().PutStr("service.name", "shop")
	ss := rs.ScopeSpans().AppendEmpty()
	ss.Scope().SetName(ordinaryScope)
	span := ss.Spans().AppendEmpty()
	span.SetName("request")
	identify(span, spanRef{theTrace, theSpan})
	span.SetStartTimestamp(pcommon.Timestamp(ms(0)))
	span.SetEndTimestamp(pcommon.Timestamp(ms(100)))
	return td
}

func requestSpan() ptrace.Traces { return withRequestSpan(ptrace.NewTraces()) }

func protobuf(tb fataler, batches ...ptrace.Traces) (all []byte) {
	tb.Helper()
	for _, td := range batches {
		b, err := (&ptrace.ProtoMarshaler{}).MarshalTraces(td)
		must(tb, err)
		all = append(all, b...)
	}
	return all
}
