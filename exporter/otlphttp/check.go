package otlphttp

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"sync"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	coltracepb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/spanmark/spanmark/internal/otlp/upload"
)

// abilities tries out the release of the official client that the program links.
var abilities = sync.OnceValue(func() upload.Abilities {
	if err := clientOver(webPage).UploadTraces(context.Background(), nil); err == nil {
		otel.Handle(errors.New("spanmark: this release of the OTLP/HTTP client hides its answers, " +
			"so a web page or a redirect counts as delivery, as in the SDK; upgrade spanmark"))
	}
	var stand upload.Stand
	return upload.Check(clientOver(answerAs(&stand)), &stand)
})

// A transportFunc answers requests in memory.
type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// clientOver returns a client that no setting in the environment keeps from the transport.
func clientOver(transport transportFunc) otlptrace.Client {
	return checkAnswers(newOfficial([]otlptracehttp.Option{
		otlptracehttp.WithHTTPClient(&http.Client{Transport: transport}),
		otlptracehttp.WithCompression(otlptracehttp.NoCompression),
		withoutRetries,
	}))
}

func response(status int, contentType string, body []byte) *http.Response {
	return &http.Response{
		Status: strconv.Itoa(status), StatusCode: status, Header: http.Header{"Content-Type": {contentType}},
		Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)),
	}
}

func webPage(*http.Request) (*http.Response, error) {
	return response(http.StatusOK, "text/html", []byte("<html>")), nil
}

var statusOfVerdict = map[upload.Verdict]int{
	upload.Taken:    http.StatusOK,
	upload.TryAgain: http.StatusTooManyRequests,
	upload.TooLarge: http.StatusRequestEntityTooLarge,
	upload.Refused:  http.StatusBadRequest,
}

func answerAs(stand *upload.Stand) transportFunc {
	return func(req *http.Request) (*http.Response, error) {
		stand.Request, _ = io.ReadAll(req.Body) // It is in memory.
		partial := &coltracepb.ExportTracePartialSuccess{RejectedSpans: stand.Answer.Rejected}
		body, err := proto.Marshal(&coltracepb.ExportTraceServiceResponse{PartialSuccess: partial})
		resp := response(statusOfVerdict[stand.Answer.Verdict], "application/x-protobuf", body)
		resp.Header.Set("Retry-After", strconv.Itoa(int(stand.Answer.Pause.Seconds())))
		return resp, err
	}
}
