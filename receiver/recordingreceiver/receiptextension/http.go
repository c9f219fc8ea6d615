package receiptextension

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"math"
	"mime"
	"net/http"

	"go.opentelemetry.io/collector/extension/extensionmiddleware"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"

	"github.com/spanmark/spanmark/internal/otlp/upload"
	"github.com/spanmark/spanmark/receiver/recordingreceiver/internal/receipt"
)

// maxAnswerBytes is how much of an answer is read. A longer one confirms nothing.
const maxAnswerBytes = 64 << 10

func (*issuer) GetHTTPRoundTripper(context.Context) (extensionmiddleware.WrapHTTPRoundTripperFunc, error) {
	return func(_ context.Context, next http.RoundTripper) (http.RoundTripper, error) {
		return &transport{next: next, exporter: receipt.NewExporter()}, nil
	}, nil
}

type transport struct {
	next     http.RoundTripper
	exporter receipt.Exporter
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.next.RoundTrip(req)
	r := receipt.FromContext(req.Context())
	if err != nil || r == nil {
		return resp, err
	}
	if cause := upload.FalseSuccess(resp); cause != nil {
		r.NoteRejected(t.exporter, math.MaxInt64, cause.Error())
		return resp, nil
	}
	if resp.StatusCode >= http.StatusMultipleChoices {
		return resp, nil
	}
	if answer, isRead := peekAnswer(resp); isRead {
		noteAnswer(r, t.exporter, protobufOf(req), answer)
	}
	return resp, nil
}

// peekAnswer leaves the body for the exporter to read.
func peekAnswer(resp *http.Response) (answer ptraceotlp.ExportResponse, isRead bool) {
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswerBytes))
	resp.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(body), resp.Body), resp.Body}

	answer = ptraceotlp.NewExportResponse()
	switch {
	case err != nil || len(body) == maxAnswerBytes:
		return answer, false
	case len(body) > 0 && isJSON(resp.Header):
		return answer, answer.UnmarshalJSON(body) == nil
	}
	return answer, answer.UnmarshalProto(body) == nil
}

// protobufOf returns the spans of a request as protobuf, or nil if it cannot read them.
func protobufOf(req *http.Request) []byte {
	if req.GetBody == nil {
		return nil
	}
	body, err := req.GetBody()
	if err != nil {
		return nil
	}
	defer func() { _ = body.Close() }() // It was only read.
	data, err := unpack(body, req.Header.Get("Content-Encoding"))
	if err != nil {
		return nil
	}
	if !isJSON(req.Header) {
		return data
	}
	request := ptraceotlp.NewExportRequest()
	if request.UnmarshalJSON(data) != nil {
		return nil
	}
	data, _ = request.MarshalProto() // On an error it is nil.
	return data
}

// unpack knows the two encodings that OTLP has every server take.
func unpack(body io.Reader, encoding string) ([]byte, error) {
	switch encoding {
	case "":
		return io.ReadAll(body)
	case "gzip":
		unpacked, err := gzip.NewReader(body)
		if err != nil {
			return nil, err
		}
		return io.ReadAll(unpacked)
	}
	return nil, errors.ErrUnsupported
}

func isJSON(header http.Header) bool {
	mediaType, _, _ := mime.ParseMediaType(header.Get("Content-Type"))
	return mediaType == "application/json"
}
