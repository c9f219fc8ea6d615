package program

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

// OTLP is where a server takes traces.
type OTLP struct {
	// GRPC and HTTP are host:port. Neither uses TLS.
	GRPC, HTTP string
}

// FreeOTLP returns two free addresses.
func FreeOTLP(tb testing.TB) OTLP {
	tb.Helper()
	return OTLP{GRPC: FreeAddr(tb), HTTP: FreeAddr(tb)}
}

// URL returns the base URL of OTLP over HTTP, as OTEL_EXPORTER_OTLP_ENDPOINT takes it.
func (o OTLP) URL() string { return "http://" + o.HTTP }

// Send posts traces in one request. Any status but 200 is an error.
func (o OTLP) Send(td ptrace.Traces) error { return o.SendWithin(patience, td) }

// SendWithin is [OTLP.Send] for a sender that waits only so long for the answer.
func (o OTLP) SendWithin(timeout time.Duration, td ptrace.Traces) error {
	body, err := new(ptrace.ProtoMarshaler).MarshalTraces(td)
	if err != nil {
		return err
	}
	client := &http.Client{Timeout: timeout}
	resp, err := client.Post(o.URL()+"/v1/traces", "application/x-protobuf", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	answer, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %q", resp.Status, answer)
	}
	return err
}
