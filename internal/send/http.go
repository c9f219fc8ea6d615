package send

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/spanmark/spanmark/exporter/otlphttp"
)

func (c *client) overHTTP(retry otlptracehttp.RetryConfig) (_ otlptrace.Client, err error) {
	// Given an HTTP client, the official one leaves TLS and the timeout to it.
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if transport.TLSClientConfig, err = c.opt.tlsConfig(); err != nil {
		return nil, err
	}
	options := []otlptracehttp.Option{
		otlptracehttp.WithEndpointURL(c.opt.URL.String()),
		otlptracehttp.WithRetry(retry),
		otlptracehttp.WithMaxRequestSize(0), // Options.RequestBytes bounds it.
		otlptracehttp.WithHTTPClient(&http.Client{Transport: watchedTransport{transport, c}, Timeout: c.opt.timeout}),
	}
	if c.opt.Protocol == HTTPJSON {
		return otlptracehttp.NewClient(append(options, otlptracehttp.WithEncoding(otlptracehttp.EncodingJSON))...), nil
	}
	return otlphttp.NewClient(options...), nil
}

func (t Target) tlsConfig() (*tls.Config, error) {
	config := new(tls.Config)
	if t.certificate != "" {
		pem, err := os.ReadFile(t.certificate)
		if err != nil {
			return nil, fmt.Errorf("%sCERTIFICATE: %w", envPrefix, err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%sCERTIFICATE: %s holds no certificate in PEM", envPrefix, t.certificate)
		}
	}
	if t.clientCertificate != "" || t.clientKey != "" {
		pair, err := tls.LoadX509KeyPair(t.clientCertificate, t.clientKey)
		if err != nil {
			return nil, fmt.Errorf("%sCLIENT_CERTIFICATE and CLIENT_KEY: %w", envPrefix, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

type watchedTransport struct {
	http.RoundTripper
	client *client
}

func (t watchedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.RoundTripper.RoundTrip(req)
	if err != nil {
		t.client.note(attempt{failure: err})
		return nil, err
	}
	a := httpAttempt(resp)
	t.client.note(a)
	if a.failure != nil && resp.StatusCode < http.StatusBadRequest {
		_ = resp.Body.Close() // The client would take it for success, or follow it.
		return nil, a.failure
	}
	return resp, nil
}

func httpAttempt(resp *http.Response) attempt {
	a := attempt{answered: true}
	mediaType, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	switch code := resp.StatusCode; {
	case code < http.StatusMultipleChoices:
		// A web UI answers any path with its page, and drops the spans.
		if mediaType == "text/html" && resp.ContentLength != 0 {
			a.failure = errors.New("the answer is a web page, so this is no OTLP endpoint; those are usually on port " + httpPort)
		}
		return a
	case code == http.StatusTemporaryRedirect || code == http.StatusPermanentRedirect:
		return a
	case code < http.StatusBadRequest:
		a.failure = fmt.Errorf("%s: following it to %q would drop the spans; if that is the endpoint, name it", resp.Status, resp.Header.Get("Location"))
		return a
	}
	a.failure = errors.New(strings.TrimSuffix(resp.Status+": "+reason(resp, mediaType), ": "))
	switch resp.StatusCode {
	case http.StatusRequestEntityTooLarge:
		a.failure = fmt.Errorf("%w; %w", a.failure, errTooLarge)
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		a.busy, a.wait = true, retryAfter(resp.Header.Get("Retry-After"))
	}
	return a
}

// reason consumes the body of a failure, which OTLP makes a Status message.
func reason(resp *http.Response, mediaType string) string {
	const maxBody = 64 << 10
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxBody)) // The status says enough without it.
	var s status.Status
	switch mediaType {
	case "text/html":
		return ""
	case "application/x-protobuf":
		_ = proto.Unmarshal(body, &s)
	case "application/json":
		_ = protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(body, &s)
	}
	return fmt.Sprintf("%.500s", cmp.Or(s.GetMessage(), string(bytes.TrimSpace(body))))
}

func retryAfter(header string) time.Duration {
	if date, err := http.ParseTime(header); err == nil {
		return time.Until(date).Round(time.Second)
	}
	wait, _ := time.ParseDuration(header + "s")
	return wait
}
