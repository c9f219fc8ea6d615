package recordertest

import (
	"bytes"
	"cmp"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"syscall"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"

	"github.com/spanmark/spanmark/exporter/otlphttp"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
)

// A Server is an OTLP/HTTP backend in memory, for the official client. It needs no
// socket, so it works in the made-up time of package synctest. The zero value takes all.
type Server struct {
	mu       sync.Mutex
	decide   func(*Request) Reply
	requests []*Request
}

// A Request is one that came to a [Server].
type Request struct {
	At    time.Time
	Bytes int
	Spans []spantest.Span
	Reply Reply
	// IsAnswered says that the client has waited for the reply.
	IsAnswered bool
}

// A Reply is what a [Server] does with a request. It stores the spans, if it does, at once.
type Reply struct {
	// Status is 200 if it is zero, or else an HTTP status or [Unreachable].
	Status int
	// Rejected is how many of the first spans are not stored, with a status of 200.
	Rejected   int
	RetryAfter time.Duration
	// Delay comes before the answer.
	Delay time.Duration
}

// Unreachable is the status of a server that refuses the connection.
const Unreachable = -1

// Stored returns the spans that the server has kept of the request.
func (r *Request) Stored() []spantest.Span {
	if r.Reply.Status != 0 {
		return nil
	}
	return r.Spans[r.Reply.Rejected:]
}

// Decide sets what is done with the next requests. It is called for one at a time.
func (s *Server) Decide(decide func(*Request) Reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.decide = decide
}

// Always gives all the next requests one reply.
func (s *Server) Always(reply Reply) { s.Decide(func(*Request) Reply { return reply }) }

// Requests returns those so far.
func (s *Server) Requests() (all []Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.requests {
		all = append(all, *r)
	}
	return all
}

// Spans returns all that were stored, repeats included.
func (s *Server) Spans() (all []spantest.Span) {
	for _, r := range s.Requests() {
		all = append(all, r.Stored()...)
	}
	return all
}

// Option points an official client at the server.
func (s *Server) Option() otlptracehttp.Option {
	return otlptracehttp.WithHTTPClient(&http.Client{Transport: s})
}

// Client returns spanmark's client for the server.
func (s *Server) Client() otlptrace.Client { return otlphttp.NewClient(s.Option()) }

// RoundTrip implements [http.RoundTripper].
func (s *Server) RoundTrip(req *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(req.Body) // It is in memory.
	decoded := ptraceotlp.NewExportRequest()
	if err := decoded.UnmarshalProto(body); err != nil {
		panic(err)
	}
	r := &Request{At: time.Now(), Bytes: len(body), Spans: spantest.Spans(decoded.Traces())}
	s.mu.Lock()
	if s.decide != nil {
		r.Reply = s.decide(r)
	}
	s.requests = append(s.requests, r)
	s.mu.Unlock()

	// Under the race detector, Go 1.26 can crash if two goroutines of a bubble select at once
	// on timers that are due already.
	if r.Reply.Delay > 0 {
		select {
		case <-time.After(r.Reply.Delay):
		case <-req.Context().Done():
		}
	}
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	r.IsAnswered = true
	s.mu.Unlock()
	return r.Reply.response()
}

func (r Reply) response() (*http.Response, error) {
	if r.Status == Unreachable {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
	}
	answer := ptraceotlp.NewExportResponse()
	answer.PartialSuccess().SetRejectedSpans(int64(r.Rejected))
	body, err := answer.MarshalProto()
	status := cmp.Or(r.Status, http.StatusOK)
	header := http.Header{"Content-Type": {"application/x-protobuf"}}
	if r.RetryAfter > 0 {
		header.Set("Retry-After", strconv.Itoa(int(r.RetryAfter.Seconds())))
	}
	return &http.Response{
		Status: strconv.Itoa(status) + " " + http.StatusText(status), StatusCode: status,
		Header: header, Body: io.NopCloser(bytes.NewReader(body)),
	}, err
}
