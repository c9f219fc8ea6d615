// Package upload hands encoded spans to OTLP clients, and tells what their errors mean.
//
// The official clients take only decoded messages, and say what a backend answered only
// in errors of private types. This package gets round both, by ways that a later release
// of them could close. So [Check] tries those ways out before they are relied on.
package upload

import (
	"context"
	"fmt"
	"reflect"
	"strings"
	"sync/atomic"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

// A Client is an official client, with what is known of it. It is a concrete type, so
// that a wrapper around one does not inherit the claims.
type Client struct {
	otlptrace.Client
	Abilities
	// Once is a twin of the client that makes one attempt at each request.
	Once otlptrace.Client

	// largestPassed is the size of the largest body that [Substitute] has seen unchanged.
	largestPassed atomic.Int64
}

// WithoutRetries returns a client for a caller that retries by [AnswerOf]. That is the
// client itself, unless it has a twin whose answers are understood.
func WithoutRetries(client otlptrace.Client) otlptrace.Client {
	if c, ok := client.(*Client); ok && c.IsUnderstood {
		return &Client{Client: c.Once, Abilities: c.Abilities, Once: c.Once}
	}
	return client
}

// Send sends encoded ResourceSpans messages in one request.
//
// A client that [Abilities.TakesBytes] gets them as the unknown fields of empty
// messages, which marshal to the same bytes. Any other client could see no spans in
// those and report success, so it gets decoded messages.
func Send(ctx context.Context, client otlptrace.Client, resourceSpans ...[]byte) error {
	known, ok := client.(*Client)
	takesBytes := ok && known.TakesBytes
	messages := make([]*tracepb.ResourceSpans, len(resourceSpans))
	for i, encoded := range resourceSpans {
		messages[i] = new(tracepb.ResourceSpans)
		if takesBytes {
			messages[i].ProtoReflect().SetUnknown(encoded)
		} else if err := proto.Unmarshal(encoded, messages[i]); err != nil {
			return fmt.Errorf("decoding spans for the OTLP client: %w", err)
		}
	}
	return client.UploadTraces(ctx, messages)
}

// MaxCalls is how many calls an official client gets at once. With full requests, that is
// 72 MB a second to a backend 100 ms away.
const MaxCalls = 8

// officialPackages starts the import paths of the official clients.
const officialPackages = "go.opentelemetry.io/otel/exporters/otlp/otlptrace/"

// IsOfficial reports whether a client is an official one, with no code of the
// program's around it. Such a client sends what it is given, and takes concurrent calls.
func IsOfficial(client otlptrace.Client) bool { return isOfficialType(reflect.TypeOf(client)) }

func isOfficialType(t reflect.Type) bool {
	if t == reflect.TypeFor[*Client]() {
		return true
	}
	return t.Kind() == reflect.Pointer && strings.HasPrefix(t.Elem().PkgPath(), officialPackages)
}

// IsOfficialExporter reports whether an exporter is the official one around an official client.
func IsOfficialExporter(exporter sdktrace.SpanExporter) bool {
	official, ok := exporter.(*otlptrace.Exporter)
	if !ok || official == nil {
		return false
	}
	for field, value := range reflect.ValueOf(official).Elem().Fields() {
		if field.Type == reflect.TypeFor[otlptrace.Client]() && !value.IsNil() {
			return isOfficialType(value.Elem().Type())
		}
	}
	return false
}
