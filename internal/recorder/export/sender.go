package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.opentelemetry.io/otel"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"

	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/export/sdkspan"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// requestBytes is the size at which a request is sent. Only a single span that
// is larger makes a larger one.
const requestBytes = 1 << 20

// A sender gathers spans into requests, and accounts for each.
type sender struct {
	Config
	ctx               context.Context
	exported, failed  ring.Counter
	reports, warnings rate.Sometimes

	// The request in the making, the records that it stands for, and those to
	// acknowledge when it has been delivered.
	batch     wire.Gatherer
	encoded   []byte
	counts    ring.Counts
	positions []ring.Position
	// unfinished are its intervals whose finish is yet to be recorded.
	unfinished []*started
	// family is what the SDK's exporters get of a span besides its OTLP.
	family map[record.IDs]family

	err error
}

type family struct {
	children    int
	parentFlags trace.TraceFlags
}

func newSender(ctx context.Context, c Config) *sender {
	return &sender{
		Config: c, ctx: ctx, family: map[record.IDs]family{},
		reports: rate.Sometimes{Interval: time.Second}, warnings: rate.Sometimes{Interval: 10 * time.Second},
	}
}

func (s *sender) makeRoom(size int) {
	if n := s.batch.Len(); n > 0 && (s.batch.Size()+size > requestBytes || n == s.MaxSpans) {
		s.send()
	}
}

func (s *sender) endPass() (err error) {
	s.send()
	err, s.err = s.err, nil
	return err
}

// send delivers the request. Records count as exported when every destination
// has them.
func (s *sender) send() {
	var err error
	var rejected uint64
	if s.batch.Len() > 0 {
		s.encoded = s.batch.AppendRequest(s.encoded[:0])
		request := wire.First(s.encoded, wire.RequestItem)
		for _, client := range s.Clients {
			answer := s.call(func(ctx context.Context) error { return wire.Upload(ctx, client, request) })
			switch n, partial := wire.Rejected(answer); {
			case !partial:
				err = cmp.Or(err, answer)
			case n > 0:
				s.err, rejected = cmp.Or(s.err, answer), max(rejected, uint64(n))
			default: // The backend took every span, and has a warning.
				s.warnings.Do(func() { s.handle(answer) })
			}
		}
		err = cmp.Or(err, s.export(request))
	}
	if err != nil {
		s.failed.Add(s.counts)
		s.err = cmp.Or(s.err, err)
		for _, interval := range s.unfinished {
			interval.refused = true
		}
	} else {
		// The backend does not say which it rejected, and must not get them again.
		lost := ring.Counts{Spans: min(rejected, s.counts.Spans)}
		lost.Markers = min(rejected-lost.Spans, s.counts.Markers)
		s.failed.Add(lost)
		s.exported.Add(ring.Counts{Spans: s.counts.Spans - lost.Spans, Markers: s.counts.Markers - lost.Markers})
		s.Buffer.Acknowledge(s.positions)
	}
	s.counts, s.positions, s.unfinished = ring.Counts{}, s.positions[:0], nil
	clear(s.family)
}

// export gives a request to the SDK's exporters.
func (s *sender) export(request []byte) error {
	if len(s.Exporters) == 0 {
		return nil
	}
	spans, err := s.decode(request)
	if err != nil {
		return err
	}
	for _, exporter := range s.Exporters {
		export := func(ctx context.Context) error { return exporter.ExportSpans(ctx, slices.Clone(spans)) }
		err = cmp.Or(err, s.call(export))
	}
	return err
}

func (s *sender) decode(resourceSpans []byte) (spans []sdktrace.ReadOnlySpan, err error) {
	for group := range wire.Fields(resourceSpans) {
		if group.Tag != wire.GroupItem {
			continue
		}
		scope, scopeErr := sdkspan.DecodeScope(group.Content)
		err = cmp.Or(err, scopeErr)
		for span := range wire.Fields(group.Content) {
			if span.Tag != wire.GroupItem {
				continue
			}
			data, spanErr := sdkspan.Decode(span.Content, scope, s.Resource)
			err = cmp.Or(err, spanErr)
			f, recorded := s.family[record.IDs{Trace: data.Context.TraceID(), Span: data.Context.SpanID()}]
			data.Children = f.children
			if recorded && data.ParentContext.HasSpanID() {
				data.ParentContext = data.ParentContext.WithTraceFlags(f.parentFlags)
			}
			// Whatever is exported counts as sampled.
			data.Context = data.Context.WithTraceFlags(data.Context.TraceFlags().WithSampled(true))
			spans = append(spans, data.ReadOnly())
		}
	}
	return spans, err
}

// call runs a user's exporter. Its panic must not end the program from a
// goroutine that the program does not know of.
func (s *sender) call(export func(context.Context) error) (err error) {
	if err := s.ctx.Err(); err != nil {
		return err
	}
	ctx, cancel := s.ctx, context.CancelFunc(func() {})
	if s.Timeout > 0 {
		ctx, cancel = context.WithTimeout(ctx, s.Timeout)
	}
	defer func() {
		cancel()
		if p := recover(); p != nil {
			err = fmt.Errorf("the exporter panicked: %v", p)
		}
		if err != nil {
			err = fmt.Errorf("spanmark: exporting spans: %w", err)
		}
	}()
	return export(ctx)
}

// handle reports an error. The handler may record, and where that can wait for
// the drain, the drain must not wait for the handler.
func (s *sender) handle(err error) {
	if s.Blocking {
		go otel.Handle(err)
	} else {
		otel.Handle(err)
	}
}

func (s *sender) stop(ctx context.Context) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("spanmark: the exporter panicked in its shutdown: %v", p)
		}
	}()
	for _, client := range s.Clients {
		err = errors.Join(err, client.Stop(ctx))
	}
	for _, exporter := range s.Exporters {
		err = errors.Join(err, exporter.Shutdown(ctx))
	}
	return err
}
