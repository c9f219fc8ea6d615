// Package send delivers spans to an OTLP endpoint with the official clients.
package send

import (
	"context"
	"fmt"
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/spanmark/spanmark/internal/cli/output"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/otlp/upload"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/termtext"
)

// DefaultRequestBytes is below the 4 MiB that gRPC servers take by default.
const DefaultRequestBytes = 3 << 20

// Options say how spans are sent.
type Options struct {
	Target
	// RequestBytes bounds a request, measured as protobuf.
	RequestBytes int
	// Retry is how long a request that may yet succeed is tried again.
	Retry time.Duration
	// FirstAnswer, if set, ends the retries that much sooner for an endpoint
	// that has never answered: its address is more likely wrong than busy.
	FirstAnswer time.Duration
	// Busy, if set, is told the first time that the endpoint asks for a retry.
	Busy func(answer error)
}

// A Result says what was delivered.
type Result struct {
	// Accepted and Rejected count the spans of the requests that were answered.
	Accepted, Rejected int
	// Messages holds the first few reports of partial success.
	Messages []string
	// NonFinite counts the values that [output.SpellNonFinite] changed.
	NonFinite int
	// First and Last are the earliest and the latest start of a span.
	First, Last time.Time
	// Longest is the trace of the longest span.
	Longest pcommon.TraceID

	longest time.Duration
}

// Send sends the spans of src. It goes on after a partial success, and stops
// at a request that fails. The result is valid in either case.
func Send(ctx context.Context, src output.Source, opt Options) (Result, error) {
	var res Result
	client, err := newClient(opt)
	if err != nil {
		return res, err
	}
	if err := client.otlp.Start(ctx); err != nil {
		return res, fmt.Errorf("%s: %w", opt.URL, err)
	}
	defer func() { _ = client.otlp.Stop(ctx) }() // Nothing is in flight.

	finite := output.SpellNonFinite(src, &res.NonFinite)
	err = output.Requests(finite, opt.RequestBytes)(func(b otlpdata.Batch) error {
		if b.SpanCount() == 0 {
			return nil // OTLP asks senders to make no empty request.
		}
		request, err := b.Request()
		if err != nil {
			return err
		}
		answer := client.upload(ctx, request)
		if err := res.count(request, b.SpanCount(), answer); err != nil {
			return fmt.Errorf("cannot send to %s over %s: %w", opt.URL, opt.Protocol, err)
		}
		return nil
	})
	return res, err
}

// count notes the answer to a request, and returns it if it is a failure.
func (r *Result) count(request []byte, spans int, answer error) error {
	const maxMessages = 5
	rejected := 0
	if answer != nil {
		meaning := upload.AnswerOf(answer)
		if meaning.Verdict != upload.Taken {
			return answer
		}
		rejected = int(min(meaning.Rejected, int64(spans)))
		if len(r.Messages) < maxMessages && !slices.Contains(r.Messages, answer.Error()) {
			r.Messages = append(r.Messages, answer.Error())
		}
	}
	r.Accepted += spans - rejected
	r.Rejected += rejected
	for span := range wire.Spans(request) {
		r.observe(wire.OutlineOf(span))
	}
	return nil
}

func (r *Result) observe(s wire.Outline) {
	if s.Start == 0 {
		return
	}
	start := pcommon.Timestamp(s.Start).AsTime()
	if r.First.IsZero() || start.Before(r.First) {
		r.First = start
	}
	if start.After(r.Last) {
		r.Last = start
	}
	if d := pcommon.Timestamp(s.End).AsTime().Sub(start); d > r.longest || r.Longest.IsEmpty() {
		r.longest, r.Longest = d, s.Trace
	}
}

// Notes returns what the user must know to find the spans as they were sent.
func (r *Result) Notes(now time.Time) []string {
	const jaegerLookback, clockSkew = time.Hour, time.Minute
	var notes []string
	if r.NonFinite > 0 {
		notes = append(notes, fmt.Sprintf("sent %s of NaN or infinity as text, since such numbers break Jaeger's UI",
			termtext.Count(r.NonFinite, "value")))
	}
	var why string
	switch {
	case r.Accepted == 0 || r.First.IsZero():
	case r.First.Before(now.Add(-jaegerLookback)):
		why = "too old"
	case r.Last.After(now.Add(clockSkew)):
		why = "too far in the future"
	}
	if why != "" {
		notes = append(notes, fmt.Sprintf("spans from %s to %s are %s for Jaeger's default search of the last hour; "+
			"set Lookback to a custom range, or look up trace %s",
			r.First.Format(time.RFC3339), r.Last.Format(time.RFC3339), why, r.Longest))
	}
	return notes
}
