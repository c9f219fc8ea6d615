package otlpgrpc

import (
	"context"
	"errors"
	"sync"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	coltracepb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/spanmark/spanmark/internal/otlp/upload"
)

// abilities tries out the release of the official client that the program links.
var abilities = sync.OnceValue(func() upload.Abilities {
	var stand upload.Stand
	// The interceptor answers each call itself, so the connection is never made.
	conn, err := grpc.NewClient("passthrough:///unused",
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithUnaryInterceptor(answerAs(&stand)))
	if err != nil {
		return upload.Abilities{}
	}
	defer func() { _ = conn.Close() }()
	client := otlptracegrpc.NewClient(otlptracegrpc.WithGRPCConn(conn), otlptracegrpc.WithTimeout(0), withoutRetries)
	if client.Start(context.Background()) != nil {
		return upload.Abilities{}
	}
	return upload.Check(client, &stand)
})

func answerAs(stand *upload.Stand) grpc.UnaryClientInterceptor {
	return func(
		_ context.Context, _ string, request, reply any, _ *grpc.ClientConn, _ grpc.UnaryInvoker, _ ...grpc.CallOption,
	) error {
		message, isMessage := request.(proto.Message)
		response, isResponse := reply.(*coltracepb.ExportTraceServiceResponse)
		if !isMessage || !isResponse {
			return errors.New("the client sends other messages than OTLP's")
		}
		stand.Request, _ = proto.Marshal(message) // Check compares it.
		response.PartialSuccess = &coltracepb.ExportTracePartialSuccess{RejectedSpans: stand.Answer.Rejected}
		return errorOf(stand.Answer)
	}
}

func errorOf(answer upload.Answer) error {
	switch answer.Verdict {
	case upload.Taken:
		return nil
	case upload.TryAgain:
		pause := &errdetails.RetryInfo{RetryDelay: durationpb.New(answer.Pause)}
		busy, _ := status.New(codes.ResourceExhausted, "busy").WithDetails(pause) // A RetryInfo always marshals.
		return busy.Err()
	case upload.TooLarge:
		return status.Error(codes.ResourceExhausted, "received message larger than max")
	default:
		return status.Error(codes.InvalidArgument, "refused")
	}
}
