package export

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/spanmark/spanmark/internal/otlp/upload"
	"github.com/spanmark/spanmark/internal/recorder/export/sdkspan"
)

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
		made.maxCalls = upload.MaxCalls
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
		err = upload.SendGathered(ctx, c.Client, &r.spans)
	} else {
		err = c.export(ctx, r)
	}
	return upload.AnswerOf(err), err
}

func (c *caller) export(ctx context.Context, r *request) error {
	origins := map[string]*sdkspan.Origin{}
	spans := make([]sdktrace.ReadOnlySpan, 0, r.len())
	for encoded, message := range r.spans.Spans() {
		origin := origins[encoded.Scope]
		if origin == nil {
			origin = sdkspan.DecodeOrigin(encoded)
			if encoded.Resource == c.encodedResource { // Any other is an earlier run's.
				origin.Resource = c.resource
			}
			origins[encoded.Scope] = origin
		}
		view := sdkspan.NewView(message, origin, r.tallies[len(spans)].family)
		view.IsExported = true
		spans = append(spans, view)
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
