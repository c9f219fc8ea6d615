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
		return bulkConn{conn}, nil
	}
	return transport
}

// A transportOwner is a client whose transport serves nobody else.
type transportOwner struct {
	otlptrace.Client
	transport *http.Transport
}

// Stop also closes the connections, which would stay open for 90 seconds more.
func (o transportOwner) Stop(ctx context.Context) error {
	defer o.transport.CloseIdleConnections()
	return o.Client.Stop(ctx)
}

// A bulkConn has a body write itself. Package http would copy it through a small buffer, and each
// write of that costs a system call, and wakes the receiver.
type bulkConn struct{ net.Conn }

func (c bulkConn) ReadFrom(body io.Reader) (int64, error) {
	// The limit is the request's length, which is that of the body.
	if limited, ok := body.(*io.LimitedReader); ok {
		body = limited.R
	}
	return io.Copy(c.Conn, body)
}
