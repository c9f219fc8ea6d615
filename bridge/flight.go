package bridge

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/marker"
)

// FlightMode says which of the traces that the sampler turned down are exported
// after all. One whose local root ends in error always is, within the rate.
type FlightMode struct {
	// Slow keeps a trace as soon as one of its spans has lasted this long, even while
	// that is open. With zero, none is kept for its duration. [WithLongSpans] exempts spans.
	Slow time.Duration
	// PerSecond bounds the traces that each reason keeps, in bursts of up to ten seconds'
	// worth. The default is 1.
	PerSecond float64
	// Percentile, such as 99, keeps a trace whose local root is slower than so many in a
	// hundred of the recent ones with its name.
	Percentile float64
	// Rule, if set, is given each unsampled span that ends, and keeps its trace by returning
	// true. End calls it, so it must be quick, and safe for concurrent use.
	Rule func(sdktrace.ReadOnlySpan) bool
	// NoticedPerSecond bounds the traces that are exported because another process has kept
	// them: see [WithKeepEndpoint]. The default is 100.
	NoticedPerSecond float64
}

// WithFlightMode records the spans that the sampler turns down, and their markers,
// without exporting them. Snapshots have them, and span processors see them as spans
// that are not sampled. A trace that turns out to matter is exported from the buffer,
// once, with the attributes spanmark.kept and spanmark.kept.reason on its spans.
//
// That covers the parts of all recorders of this process that are in flight mode.
// [WithKeepEndpoint] extends it to other processes.
func WithFlightMode(mode FlightMode) Option { return func(c *config) { c.flight = &mode } }

func (m *FlightMode) policy() keep.Policy {
	return keep.Policy{
		Slow: m.Slow, Percentile: m.Percentile, PerSecond: m.PerSecond, NoticedPerSecond: m.NoticedPerSecond,
	}
}

// WithKeepEndpoint follows a Collector's keep_server, such as http://localhost:4319, and
// exports this recorder's part of each trace that any other process keeps. It turns flight
// mode on. An endpoint that fails is reported through otel.Handle, and never blocks the program.
//
// Given more than once, it follows all the endpoints. The default is those of
// SPANMARK_KEEP_ENDPOINT, with commas between them, and an empty URL follows none of those.
func WithKeepEndpoint(url string) Option {
	return func(c *config) {
		c.following.fromEnvironment = nil
		if url != "" {
			c.following.endpoints = append(c.following.endpoints, url)
		}
	}
}

// WithKeepClient sets the client for [WithKeepEndpoint], for TLS settings or a credential.
// A poll takes up to 25 seconds, so the client needs a longer timeout, or none.
func WithKeepClient(client *http.Client) Option {
	return func(c *config) { c.following.client = client }
}

type followConfig struct {
	endpoints, fromEnvironment []string
	client                     *http.Client
	// followers are set by completeKeeping.
	followers []*keep.Follower
}

// completeKeeping checks the options of this file, and works out what follows from them.
func (c *config) completeKeeping() error {
	f := &c.following
	if f.client == nil {
		// A program may have its default transport traced, which would make a span of each poll.
		transport := &http.Transport{
			Proxy: http.ProxyFromEnvironment, IdleConnTimeout: 2 * keep.PollInterval, MaxResponseHeaderBytes: 64 << 10,
		}
		f.client = &http.Client{Transport: transport}
	}
	for _, endpoint := range append(f.fromEnvironment, f.endpoints...) {
		follower, err := keep.NewFollower(endpoint, f.client)
		if err != nil {
			return fmt.Errorf("WithKeepEndpoint: %w", err)
		}
		f.followers = append(f.followers, follower)
	}
	if len(f.followers) > 0 {
		if c.flight == nil {
			c.flight = new(FlightMode)
		}
		attrs := append(c.resource.Attributes(), attribute.Bool(marker.KeyFollowsNotices, true))
		c.resource = resource.NewWithAttributes(c.resource.SchemaURL(), attrs...)
	}
	if c.flight == nil {
		return nil
	}
	policy := c.flight.policy()
	if err := policy.Validate(); err != nil {
		return fmt.Errorf("WithFlightMode: %w", err)
	}
	return nil
}

// Keep exports the trace of the span in ctx although it was not sampled: what
// the buffer has of it, and its spans that end later. It reports whether the
// trace is exported, which takes [WithFlightMode], an exporter and room in the rate.
func (r *Recorder) Keep(ctx context.Context) bool {
	sc := trace.SpanContextFromContext(ctx)
	if sc.IsSampled() {
		return r.export != nil
	}
	return sc.HasTraceID() && r.keep(sc.TraceID(), keep.Call, false)
}
