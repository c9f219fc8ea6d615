package main

import (
	"cmp"
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/xreceiver"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
)

// defaultGRPCLimitMiB is the largest request that a gRPC server takes, unless it is told otherwise.
const defaultGRPCLimitMiB = 4

// sizer measures as protobuf.
var sizer ptrace.ProtoMarshaler

// withSpanLimit has the receiver otlp hold each span to the limit of its gRPC port. Its HTTP port
// takes larger requests, which can be split on their way to a backend. A span cannot, and once it
// is in a queue, nobody can tell its sender.
func withSpanLimit(standard receiver.Factory) receiver.Factory {
	return spanLimitFactory{standard.(xreceiver.Factory)}
}

type spanLimitFactory struct{ xreceiver.Factory }

func (f spanLimitFactory) CreateTraces(
	ctx context.Context, set receiver.Settings, cfg component.Config, next consumer.Traces,
) (receiver.Traces, error) {
	if server := cfg.(*otlpreceiver.Config).Protocols.GRPC.Get(); server != nil {
		next = spanLimit{Traces: next, maxBytes: cmp.Or(server.MaxRecvMsgSizeMiB, defaultGRPCLimitMiB) << 20}
	}
	return f.Factory.CreateTraces(ctx, set, cfg, next)
}

// A spanLimit refuses a whole request if one of its spans, with its scope and resource, is too large.
type spanLimit struct {
	consumer.Traces
	maxBytes int
}

func (l spanLimit) ConsumeTraces(ctx context.Context, td ptrace.Traces) error {
	for _, rs := range td.ResourceSpans().All() {
		if err := l.check(rs); err != nil {
			return err
		}
	}
	return l.Traces.ConsumeTraces(ctx, td)
}

func (l spanLimit) check(rs ptrace.ResourceSpans) error {
	resourceBytes := sizer.ResourceSpansSize(rs)
	if asField(resourceBytes) <= l.maxBytes {
		return nil
	}
	for _, ss := range rs.ScopeSpans().All() {
		resourceBytes -= asField(sizer.ScopeSpansSize(ss))
	}
	for _, ss := range rs.ScopeSpans().All() {
		scopeBytes := sizer.ScopeSpansSize(ss)
		for _, span := range ss.Spans().All() {
			scopeBytes -= asField(sizer.SpanSize(span))
		}
		for _, span := range ss.Spans().All() {
			scopeWithSpan := scopeBytes + asField(sizer.SpanSize(span))
			alone := asField(resourceBytes + asField(scopeWithSpan))
			if alone > l.maxBytes {
				return status.Errorf(codes.InvalidArgument,
					"span %s of trace %s needs a request of %d bytes, and max_recv_msg_size_mib allows %d; "+
						"no span of this request was taken", span.SpanID(), span.TraceID(), alone, l.maxBytes)
			}
		}
	}
	return nil
}

// asField returns the room that a message takes within another: a tag, its length and itself.
func asField(size int) int { return 1 + protowire.SizeBytes(size) }
