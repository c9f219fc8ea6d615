package send

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The protocols, as OTEL_EXPORTER_OTLP_PROTOCOL names them.
const (
	HTTPProtobuf = "http/protobuf"
	HTTPJSON     = "http/json"
	GRPC         = "grpc"
)

// Protocols lists the protocols.
var Protocols = []string{HTTPProtobuf, HTTPJSON, GRPC}

const (
	envPrefix  = "OTEL_EXPORTER_OTLP_"
	tracesPath = "/v1/traces"
	grpcPort   = "4317"
	httpPort   = "4318"

	defaultTimeout = 10 * time.Second
)

// A Target is where spans go.
type Target struct {
	URL      *url.URL
	Protocol string

	// timeout bounds one attempt, unless it is zero.
	timeout time.Duration
	// The names of PEM files.
	certificate, clientCertificate, clientKey string
}

// Resolve returns the target for an endpoint and a protocol, either of which
// may be empty. It fills them in from the environment and then with defaults.
// Headers and compression are left to the clients.
func Resolve(endpoint, protocol string, getenv func(string) string) (Target, error) {
	env := func(name string) string { return strings.TrimSpace(getenv(envPrefix + name)) }
	setting := func(name string) string { return cmp.Or(env("TRACES_"+name), env(name)) }

	protocol = cmp.Or(protocol, setting("PROTOCOL"))
	address := cmp.Or(endpoint, setting("ENDPOINT"))
	if address == "" {
		address = "localhost:" + httpPort
		if protocol == GRPC {
			address = "localhost:" + grpcPort
		}
	}
	if !strings.Contains(address, "://") {
		// Only what is meant for this machine goes in the clear unasked.
		scheme := "https://"
		if insecure := setting("INSECURE"); strings.EqualFold(insecure, "true") ||
			insecure == "" && setting("CERTIFICATE") == "" && isLoopback(address) {
			scheme = "http://"
		}
		address = scheme + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return Target{}, errors.New("the endpoint is not a URL such as http://localhost:4318")
	}
	if u.User != nil {
		return Target{}, errors.New("the endpoint holds a user name, which OTLP clients do not send; set " + envPrefix + "HEADERS instead")
	}
	if u.RawQuery != "" {
		return Target{}, errors.New("the endpoint holds a query, which OTLP clients do not send; set " + envPrefix + "HEADERS instead")
	}
	if protocol == "" && u.Port() == grpcPort {
		protocol = GRPC
	}
	protocol = cmp.Or(protocol, HTTPProtobuf)
	if !slices.Contains(Protocols, protocol) {
		return Target{}, fmt.Errorf("the protocol %q is unknown; want one of %s", protocol, strings.Join(Protocols, ", "))
	}

	base := strings.TrimSuffix(u.Path, "/")
	switch {
	case protocol == GRPC:
	case endpoint != "":
		if base == "" {
			u.Path = tracesPath
		}
	case env("TRACES_ENDPOINT") == "": // That one is used as it is.
		u.Path = base + tracesPath
	}
	timeout := defaultTimeout
	if ms, err := strconv.ParseUint(setting("TIMEOUT"), 10, 31); err == nil {
		timeout = time.Duration(ms) * time.Millisecond
	}
	return Target{
		URL: u, Protocol: protocol, timeout: timeout,
		certificate: setting("CERTIFICATE"), clientCertificate: setting("CLIENT_CERTIFICATE"), clientKey: setting("CLIENT_KEY"),
	}, nil
}

func isLoopback(address string) bool {
	u, err := url.Parse("//" + address)
	return err == nil && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback())
}
