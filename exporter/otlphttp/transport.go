package otlphttp

import (
	"context"
	"io"
	"net"
	"net/http"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"

	"github.com/spanmark/spanmark/internal/otlp/upload"
)

// forBulk returns a copy of the official client's own transport that suits large, concurrent requests.
// It returns nil for a transport that it does not know.
func forBulk(standard http.RoundTripper) *http.Transport {
	transport, ok := standard.(*http.Transport)
	if !ok || transport.DialContext == nil {
		return nil
	}
	transport = transport.Clone()
	// The standard keeps two, and so would connect anew for each further call of a burst.
	transport.MaxIdleConnsPerHost = upload.MaxCalls
	dial := transport.DialContext
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &bulkConn{Conn: conn}, nil
	}
	return transport
}

// A transportOwner is a client whose transport serves nobody else.
type transportOwner struct {
	otlptrace.Client
	transport *http.Transport
}

// Stop also closes the connections, each of which would hold its buffer for 90 seconds more.
func (o transportOwner) Stop(ctx context.Context) error {
	defer o.transport.CloseIdleConnections()
	return o.Client.Stop(ctx)
}

// A bulkConn sends a body in larger writes than package io does. Each costs a system call, and wakes the receiver.
type bulkConn struct {
	net.Conn
	// buffer is nil until the first body. A transport writes to a connection from one goroutine.
	buffer []byte
}

func (c *bulkConn) ReadFrom(body io.Reader) (int64, error) {
	if c.buffer == nil {
		c.buffer = make([]byte, 256<<10)
	}
	// As a plain Writer, the connection cannot put its own ReadFrom, and buffer, in the place of this one.
	return io.CopyBuffer(struct{ io.Writer }{c.Conn}, body, c.buffer)
}
