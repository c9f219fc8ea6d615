// Package snapshothook lets a source that is costly to read, such as the
// runtime's execution trace, record its markers just before each snapshot.
package snapshothook

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// Of returns the hooks of the recorder that has the provider. Package bridge sets
// it, which keeps hooks out of that package's API.
var Of func(trace.TracerProvider) *List

// A Hook records markers, and must take no snapshot. spans reads the buffer's
// spans, in order of start.
type Hook func(spans func() []Span)

// A Span says when and where a span ran.
type Span struct {
	// Context can be made a marker's parent with [trace.ContextWithSpanContext].
	Context trace.SpanContext
	// Parent is zero for a root.
	Parent trace.SpanID
	// Start and End are Unix nanoseconds. End is zero while the span is open.
	Start, End int64
	// Goroutine is the one that started the span.
	Goroutine int64
}

// A List holds a recorder's hooks. Their calls do not overlap.
type List struct {
	mu    sync.Mutex
	hooks []*Hook
}

// Add has h called before each snapshot, until remove is called.
func (l *List) Add(h Hook) (remove func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hooks = append(l.hooks, &h)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.hooks = slices.DeleteFunc(l.hooks, func(have *Hook) bool { return have == &h })
	}
}

// Run calls the hooks for a snapshot of b.
func (l *List) Run(b *ring.Buffer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	spans := sync.OnceValue(func() []Span { return spansIn(b) })
	for _, h := range l.hooks {
		(*h)(spans)
	}
}

func spansIn(b *ring.Buffer) []Span {
	spans := map[record.IDs]Span{}
	note := func(payload []byte) {
		if s, ok := record.AsSpan(payload); ok {
			ids := s.IDs()
			flags := trace.TraceFlags(0).WithSampled(s.Sampled())
			context := trace.SpanContextConfig{TraceID: ids.Trace, SpanID: ids.Span, TraceFlags: flags}
			spans[ids] = Span{trace.NewSpanContext(context), s.Parent(), s.Start(), s.End(), s.Goroutine()}
		}
	}
	b.VisitOpen(note)
	b.Visit(func(r ring.Record) { note(r.Payload) })
	return slices.SortedFunc(maps.Values(spans), func(a, b Span) int { return cmp.Compare(a.Start, b.Start) })
}
