package export

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/sdk/instrumentation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/spanmark/spanmark/internal/otlp/upload"
	"github.com/spanmark/spanmark/internal/recorder/export/sdkspan"
)

// maxOfficialCalls is how many calls an official client gets at once. With full requests,
// that is 72 MB a second to a backend 100 ms away.
const maxOfficialCalls = 8

// A caller calls a client or an exporter. A panic of theirs becomes an error, since it
// must not end the program from a goroutine that the program does not know of.
type caller struct {
	Target
	timeout time.Duration
	// maxSpans bounds the spans in a request, if it is positive.
	maxSpans int
	// maxCalls is how many calls the target takes at once.
	maxCalls int

	// resource is the recorder's, and encodedResource is how its spans give it.
	resource        *resource.Resource
	encodedResource string
}

func newCaller(c *Config, target Target) *caller {
	made := &caller{
		Target: target, timeout: c.Timeout, maxSpans: c.MaxSpans, maxCalls: 1,
		resource: c.Resource, encodedResource: c.Dictionary.Origin(0).Resource,
	}
	if target.Client == nil {
		made.maxSpans = cmp.Or(c.MaxSpans, sdktrace.DefaultMaxExportBatchSize)
		return made
	}
	made.Client = upload.WithoutRetries(target.Client)
	if target.IsOfficial() {
		made.maxCalls = maxOfficialCalls
	}
	return made
}

// mayRepeat reports whether the target may get a request again. The specification
// leaves an exporter's retries to the exporter.
func (c *caller) mayRepeat() bool { return c.Client != nil }

func (c *caller) start(ctx context.Context) error {
	if c.Client == nil {
		return nil
	}
	return c.Client.Start(ctx)
}

// call sends a request once.
func (c *caller) call(ctx context.Context, r *request) (answer upload.Answer, err error) {
	defer func() {
		if p := recover(); p != nil {
			answer, err = upload.Answer{Verdict: upload.Unknown}, fmt.Errorf("the exporter panicked: %v", p)
		}
		if err != nil {
			err = fmt.Errorf("spanmark: exporting spans: %w", err)
		}
	}()
	if c.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.timeout)
		defer cancel()
	}
	if c.Client != nil {
		err = c.upload(ctx, r)
	} else {
		err = c.export(ctx, r)
	}
	return upload.AnswerOf(err), err
}

func (c *caller) upload(ctx context.Context, r *request) error {
	e := encoders.Get().(*encoder)
	defer encoders.Put(e)
	return upload.Send(ctx, c.Client, e.encode(r))
}

func (c *caller) export(ctx context.Context, r *request) (err error) {
	res := c.resource
	if encoded := r.spans[0].Resource; encoded != c.encodedResource { // It is an earlier run's.
		if res, err = sdkspan.DecodeResource([]byte(encoded)); err != nil {
			return err
		}
	}
	scopes := map[string]instrumentation.Scope{}
	for encoded := range r.scopes {
		if scopes[encoded], err = sdkspan.DecodeScope([]byte(encoded)); err != nil {
			return err
		}
	}
	spans := make([]sdktrace.ReadOnlySpan, len(r.spans))
	for i := range r.spans {
		s := r.span(i)
		data, err := sdkspan.Decode(s.message, scopes[s.Scope], res)
		if err != nil {
			return err
		}
		if s.family.isKnown {
			data.SetFamily(int(s.family.children), s.family.parentFlags)
		}
		// Whatever is exported counts as sampled.
		data.Context = data.Context.WithTraceFlags(data.Context.TraceFlags().WithSampled(true))
		spans[i] = data.ReadOnly()
	}
	return c.Exporter.ExportSpans(ctx, spans)
}

func (c *caller) stop(ctx context.Context) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("spanmark: the exporter panicked in its shutdown: %v", p)
		}
	}()
	if c.Client != nil {
		return c.Client.Stop(ctx)
	}
	return c.Exporter.Shutdown(ctx)
}
