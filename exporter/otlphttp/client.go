// Package otlphttp provides the official OTLP/HTTP trace client in a form that
// a spanmark recorder can hand encoded bytes to.
package otlphttp

import (
	"net/http"
	"slices"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"

	"github.com/spanmark/spanmark/internal/otlp/upload"
)

// NewClient is [otlptracehttp.NewClient], with the same options and OTEL_*
// settings, and two differences:
//
//   - It always sends protobuf. To send JSON, give the recorder the official
//     client itself.
//   - A web page in answer, as from the port of Jaeger's UI, is a failed export.
//     So is a redirect by 301, 302 or 303, which HTTP follows without the spans.
//     The official client takes both for delivery.
//
// A recorder does the retrying itself, so there [otlptracehttp.WithRetry] has no effect.
func NewClient(options ...otlptracehttp.Option) otlptrace.Client {
	retrying, once := newOfficial(options), newOfficial(append(slices.Clip(options), withoutRetries))
	first, second := httpClientOf(retrying), httpClientOf(once)
	var own *http.Transport
	if first != nil && *first != *second { // Only the user's own HTTP client is the same in both.
		own = forBulk((*second).Transport)
	}
	if own == nil {
		once = checkAnswers(once)
	} else {
		(*second).Transport = own
		once = transportOwner{checkAnswers(once), own}
	}
	return &upload.Client{Client: checkAnswers(retrying), Once: once, Abilities: abilities()}
}

var withoutRetries = otlptracehttp.WithRetry(otlptracehttp.RetryConfig{Enabled: false})

func newOfficial(options []otlptracehttp.Option) otlptrace.Client {
	options = append(slices.Clip(options), otlptracehttp.WithEncoding(otlptracehttp.EncodingProtobuf))
	return otlptracehttp.NewClient(options...)
}
