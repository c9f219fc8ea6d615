package upload_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"testing"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/spanmark/spanmark/internal/otlp/upload"
)

// The lists are those of the OTLP specification, under "Failures".
func TestEachCodeOfGRPCHasItsVerdict(t *testing.T) {
	retryable := map[codes.Code]bool{
		codes.Canceled: true, codes.DeadlineExceeded: true, codes.Aborted: true,
		codes.OutOfRange: true, codes.Unavailable: true, codes.DataLoss: true,
	}
	for code := codes.Canceled; code <= codes.Unauthenticated; code++ {
		want := upload.Answer{Verdict: upload.Refused}
		if retryable[code] {
			want.Verdict = upload.TryAgain
		}
		if got := upload.AnswerOf(fmt.Errorf("wrapped: %w", status.Error(code, "no"))); got != want {
			t.Errorf("%v: got %+v", code, got)
		}
	}
	pause := &errdetails.RetryInfo{RetryDelay: durationpb.New(time.Hour)}
	busy, _ := status.New(codes.Unavailable, "").WithDetails(pause)
	if got := upload.AnswerOf(errors.Join(errors.New("other"), busy.Err())); got.Pause != time.Hour {
		t.Errorf("with a delay: got %+v", got)
	}
}

func TestAFailureToConnectIsTriedAgainAndAStrangeErrorIsNot(t *testing.T) {
	for err, want := range map[error]upload.Verdict{
		&url.Error{Op: "Post", Err: errors.New("tls: bad certificate")}: upload.TryAgain,
		&net.DNSError{IsNotFound: true}:                                 upload.TryAgain,
		context.DeadlineExceeded:                                        upload.TryAgain,
		errors.New("the queue is full"):                                 upload.Unknown,
	} {
		if got := upload.AnswerOf(err).Verdict; got != want {
			t.Errorf("%v: got %d, want %d", err, got, want)
		}
	}
}

// A laterClient drops unknown fields, and has errors of its own.
type laterClient struct {
	otlptrace.Client
	stand *upload.Stand
	spans int
}

func (c *laterClient) UploadTraces(_ context.Context, resources []*tracepb.ResourceSpans) error {
	known := new(tracepb.TracesData)
	for _, r := range resources {
		known.ResourceSpans = append(known.ResourceSpans, &tracepb.ResourceSpans{ScopeSpans: r.GetScopeSpans()})
		c.spans += len(r.GetScopeSpans())
	}
	c.stand.Request, _ = proto.Marshal(known)
	if c.stand.Answer == (upload.Answer{}) {
		return nil
	}
	return errors.New("something went wrong")
}

func TestAClientThatFailsTheCheckGetsMessagesAndKeepsItsRetries(t *testing.T) {
	later := &laterClient{stand: new(upload.Stand)}
	client := &upload.Client{Client: later, Abilities: upload.Check(later, later.stand)}
	if client.Abilities != (upload.Abilities{}) || upload.WithoutRetries(client) != otlptrace.Client(client) {
		t.Fatalf("it is trusted with %+v", client.Abilities)
	}
	*later.stand, later.spans = upload.Stand{}, 0
	encoded, _ := proto.Marshal(&tracepb.ResourceSpans{ScopeSpans: []*tracepb.ScopeSpans{{Spans: []*tracepb.Span{{}}}}})
	if err := upload.Send(t.Context(), client, encoded); err != nil || later.spans != 1 {
		t.Errorf("it got %d spans: %v", later.spans, err)
	}
}

func TestOnlyTheOfficialClientsAndTheirExporterAreOfficial(t *testing.T) {
	type wrapper struct{ otlptrace.Client }
	for client, want := range map[otlptrace.Client]bool{
		otlptracehttp.NewClient(): true, otlptracegrpc.NewClient(): true, new(upload.Client): true,
		wrapper{otlptracehttp.NewClient()}: false, &wrapper{}: false,
	} {
		if upload.IsOfficial(client) != want || upload.IsOfficialExporter(otlptrace.NewUnstarted(client)) != want {
			t.Errorf("%T, or its exporter: official is %t", client, !want)
		}
	}
	if upload.IsOfficialExporter(tracetest.NewNoopExporter()) {
		t.Error("any exporter is official")
	}
}
