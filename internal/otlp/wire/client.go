package wire

import (
	"context"
	"fmt"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

// A ProtobufClient vouches that the client in it only marshals its messages as
// protobuf, and reads none of their fields. It is a concrete type, so that a
// wrapper around one does not inherit the claim.
type ProtobufClient struct{ otlptrace.Client }

// Upload sends encoded ResourceSpans messages in one request.
//
// A [ProtobufClient] gets the bytes as the unknown fields of empty messages,
// which marshal to the same bytes. Any other client would see no spans in those
// and report success, so it gets decoded messages.
func Upload(ctx context.Context, client otlptrace.Client, resourceSpans ...[]byte) error {
	_, raw := client.(ProtobufClient)
	messages := make([]*tracepb.ResourceSpans, len(resourceSpans))
	for i, encoded := range resourceSpans {
		messages[i] = new(tracepb.ResourceSpans)
		if raw {
			messages[i].ProtoReflect().SetUnknown(encoded)
		} else if err := proto.Unmarshal(encoded, messages[i]); err != nil {
			return fmt.Errorf("decoding spans for the OTLP client: %w", err)
		}
	}
	return client.UploadTraces(ctx, messages)
}
