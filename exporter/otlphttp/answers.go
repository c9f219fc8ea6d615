package otlphttp

import (
	"net/http"
	"reflect"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"

	"github.com/spanmark/spanmark/internal/otlp/upload"
)

// checkAnswers puts a checker under the HTTP client that the official client
// has settled on. That is an unexported field, but the one public way in,
// WithHTTPClient, would undo the user's own client and every setting of TLS,
// proxy and timeout, none of which can be read back. Should a release have no
// such field, the client is left as it is, and [abilities] says so.
func checkAnswers(official otlptrace.Client) {
	v := reflect.Indirect(reflect.ValueOf(official))
	if v.Kind() != reflect.Struct || !v.CanAddr() {
		return
	}
	for field, value := range v.Fields() {
		if field.Type != reflect.TypeFor[*http.Client]() || value.IsNil() {
			continue
		}
		client := (**http.Client)(value.Addr().UnsafePointer())
		checked := **client // The user's own may serve other requests too.
		checked.Transport = checker{checked.Transport}
		*client = &checked
	}
}

// A checker turns a false success into an error, which is not retried. It also gives a
// request the body that a recorder has kept from the client.
type checker struct{ transport http.RoundTripper }

func (c checker) RoundTrip(req *http.Request) (*http.Response, error) {
	transport := c.transport
	if transport == nil {
		transport = http.DefaultTransport
	}
	resp, err := transport.RoundTrip(upload.Substitute(req))
	if err != nil {
		return nil, err
	}
	if err := upload.FalseSuccess(resp); err != nil {
		if resp.Body != nil { // http.Client lets a transport leave it out.
			_ = resp.Body.Close()
		}
		return nil, err
	}
	return resp, nil
}
