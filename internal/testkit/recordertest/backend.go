// Package recordertest has what the recorder's tests and benchmarks share across modules: backends to export to, a
// way to compare an export with the SDK's, and child processes.
package recordertest

import (
	"context"
	"slices"
	"sync"

	"go.opentelemetry.io/collector/pdata/ptrace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/spanmark/spanmark/internal/testkit/spantest"
)

// A Backend is an OTLP client that keeps what it is sent. The zero value takes every request.
type Backend struct {
	// Before, if set, is called before each request, and can refuse it. Once the backend is in use, only
	// [Backend.SetBefore] may change the field.
	Before func(context.Context) error

	mu       sync.Mutex
	requests [][]byte
}

// Start does nothing.
func (*Backend) Start(context.Context) error { return nil }

// Stop does nothing.
func (*Backend) Stop(context.Context) error { return nil }

// SetBefore replaces Before while requests may be under way.
func (b *Backend) SetBefore(before func(context.Context) error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.Before = before
}

// UploadTraces keeps a request, unless Before refuses it.
func (b *Backend) UploadTraces(ctx context.Context, spans []*tracepb.ResourceSpans) error {
	b.mu.Lock()
	before := b.Before
	b.mu.Unlock()
	if before != nil {
		if err := before(ctx); err != nil {
			return err
		}
	}
	request, err := proto.Marshal(&tracepb.TracesData{ResourceSpans: spans})
	b.mu.Lock()
	defer b.mu.Unlock()
	b.requests = append(b.requests, request)
	return err
}

// Requests returns the number of requests that were taken.
func (b *Backend) Requests() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.requests)
}

// Traces returns a copy of all that was taken. It panics if a request is not valid OTLP.
func (b *Backend) Traces() ptrace.Traces {
	b.mu.Lock()
	defer b.mu.Unlock()
	td, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(slices.Concat(b.requests...))
	if err != nil {
		panic(err)
	}
	return td
}

// Spans lists the spans of [Backend.Traces].
func (b *Backend) Spans() []spantest.Span { return spantest.Spans(b.Traces()) }
