package otlphttp

import (
	"net/http"
	"reflect"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"

	"github.com/spanmark/spanmark/internal/otlp/upload"
)

// httpClientOf returns the field with the HTTP client that the official client has settled on.
// That is unexported, but the one public way in, WithHTTPClient, would undo the user's own
// client and every setting of TLS, proxy and timeout, none of which can be read back. Should
// a release have no such field, the result is nil, and [abilities] says so.
func httpClientOf(official otlptrace.Client) **http.Client {
	v := reflect.Indirect(reflect.ValueOf(official))
	if v.Kind() != reflect.Struct || !v.CanAddr() {
		return nil
	}
	for field, value := range v.Fields() {
		if field.Type == reflect.TypeFor[*http.Client]() && !value.IsNil() {
			return (**http.Client)(value.Addr().UnsafePointer())
		}
	}
	return nil
}

// checkAnswers puts a checker under an official client, and returns that client.
func checkAnswers(official otlptrace.Client) otlptrace.Client {
	if client := httpClientOf(official); client != nil {
		checked := **client // The user's own may serve other requests too.
		checked.Transport = checker{checked.Transport}
		*client = &checked
	}
	return official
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
