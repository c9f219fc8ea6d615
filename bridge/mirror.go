package bridge

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/spanmark/spanmark/internal/recorder/clock"
	"github.com/spanmark/spanmark/internal/recorder/proc"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// SpanProcessor returns a processor for the SDK's own provider, which copies that provider's
// spans into the buffer. So snapshots, hangs and crashes show them, open or ended. Register it
// after any processor that hides values, and give the recorder the provider's resource.
//
// The SDK goes on exporting. The recorder sends none of the spans that the SDK ends. The next
// run sends those that it never ended, without their attribute values, which the SDK's other
// processors and exporters might have hidden.
//
// The SDK tells a processor nothing of spans that its sampler drops, nor of changes to an open
// span. The recorder looks for changes before each snapshot and, with [WithDir], when a span is
// about 1, 2, 4, 8 and so on seconds old.
//
// The processor's ForceFlush and Shutdown are the recorder's. Every call returns the same processor.
func (r *Recorder) SpanProcessor() sdktrace.SpanProcessor {
	r.mirror.once.Do(func() { r.mirror.init(r) })
	return &r.mirror
}

// A mirror is the processor of [Recorder.SpanProcessor].
type mirror struct {
	once     sync.Once
	recorder *Recorder
	open     mirrorTable
	// sawResource says that the SDK's resource has been compared with the recorder's.
	sawResource atomic.Bool
}

var _ sdktrace.SpanProcessor = (*mirror)(nil)

// bufferPerMirroredSpan bounds the open spans that a mirror follows, and so the memory of
// those that the program never ends.
const bufferPerMirroredSpan = 512

func (m *mirror) init(r *Recorder) {
	m.recorder = r
	m.open.init(r.config.bufferSize / bufferPerMirroredSpan)
	r.hooks.Add(func() {
		for _, s := range m.open.all() {
			s.refresh()
		}
	})
	if !r.chores.enter() {
		return
	}
	defer r.chores.leave()
	// The SDK's processors and exporters count as one, so that a sidecar withholds values.
	r.buffer.NoteProcessors(len(r.provider.processors()) + 1)
	if r.file != nil {
		r.every(refreshPeriod, m.refreshDue)
	}
}

const refreshPeriod = time.Second

// refreshDue refreshes each open span whose age has doubled since it was last refreshed. So a
// span that stays open costs less and less.
func (m *mirror) refreshDue() {
	now := clock.Now().Monotonic
	for _, s := range m.open.all() {
		if age := now - s.since; age >= 2*s.refreshedAtAge {
			s.refreshedAtAge = age
			s.refresh()
		}
	}
}

// isOnOwnProvider reports whether the mirror was registered with its own recorder's provider.
// There it does nothing, since the recorder has the spans and would flush itself without end.
func (m *mirror) isOnOwnProvider() bool {
	return slices.ContainsFunc(m.recorder.provider.processors(), func(p *processor) bool {
		return p.user == sdktrace.SpanProcessor(m)
	})
}

// OnStart shows the span as open.
func (m *mirror) OnStart(_ context.Context, source sdktrace.ReadWriteSpan) {
	r := m.recorder
	if r.stopped.Load() || m.isOnOwnProvider() {
		return
	}
	s := r.newMirroredSpan(source, proc.Goroutine())
	state := readSpan(source)
	o := s.openSlot()
	s.write(o, &state)
	o.show()
	if pushedOut := m.open.add(s); pushedOut != nil {
		pushedOut.forget()
	}
	if !m.sawResource.Load() && !m.sawResource.Swap(true) {
		m.compareResource(source.Resource())
	}
}

// OnEnd moves the span to the ring, as one that is owed to no destination.
func (m *mirror) OnEnd(source sdktrace.ReadOnlySpan) {
	r := m.recorder
	state := readSpan(source)
	var o *slot
	s := m.open.remove(idsOf(source))
	switch {
	case s != nil:
		o = s.slot.lock(s.generation)
	case r.stopped.Load() || m.isOnOwnProvider():
		return
	default: // It was pushed out, or started before the processor was registered.
		s = r.newMirroredSpan(source, 0)
		o = s.openSlot()
	}
	hasOnlyGrown := s.write(o, &state)
	o.isStale = !hasOnlyGrown
	record.Span(o.Record).SetEnd(unixNano(source.EndTime()))
	record.Span(o.Record).SetEndedOn(proc.Goroutine())
	o.close(ring.Unsampled)
}

// ForceFlush is [Recorder.ForceFlush].
func (m *mirror) ForceFlush(ctx context.Context) error {
	if m.isOnOwnProvider() {
		return nil
	}
	return m.recorder.ForceFlush(ctx)
}

// Shutdown is [Recorder.Shutdown].
func (m *mirror) Shutdown(ctx context.Context) error {
	if m.isOnOwnProvider() {
		return nil
	}
	return m.recorder.Shutdown(ctx)
}

// compareResource reports a recorder that would file the SDK's spans under another service.
func (m *mirror) compareResource(sdk *resource.Resource) {
	c := &m.recorder.config
	if serviceOf(sdk) == c.service {
		return
	}
	describe := func(r *resource.Resource) string {
		service, _ := r.Set().Filter(attribute.NewAllowKeysFilter(serviceKeys...))
		return service.Encoded(attribute.DefaultEncoder())
	}
	theirs, own := describe(redactResource(sdk, c.filter)), describe(c.resource)
	otel.Handle(fmt.Errorf("spanmark: the SDK's spans are of %q, but are recorded as of %q; "+
		"give the SDK's resource to bridge.WithResource", theirs, own))
}
