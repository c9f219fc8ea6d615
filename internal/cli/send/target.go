package send

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path"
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
	// secure says that it is reached over TLS.
	secure bool
	// The names of PEM files.
	certificate, clientCertificate, clientKey string
}

// An environment looks up variables.
type environment func(string) string

func (getenv environment) exactly(name string) string {
	return strings.TrimSpace(getenv(envPrefix + name))
}

// setting prefers the variable for traces to the one for all signals.
func (getenv environment) setting(name string) string {
	return cmp.Or(getenv.exactly("TRACES_"+name), getenv.exactly(name))
}

// secure decides for an address that does not say. Only what is meant for this
// machine goes in the clear unasked.
func (getenv environment) secure(local bool) bool {
	if insecure := getenv.setting("INSECURE"); insecure != "" {
		return !strings.EqualFold(insecure, "true")
	}
	return !local || getenv.setting("CERTIFICATE") != ""
}

// Resolve returns the target for an endpoint and a protocol, either of which
// may be empty. It fills them in from the environment and then with defaults.
// Headers and compression are left to the clients.
func Resolve(endpoint, protocol string, getenv func(string) string) (Target, error) {
	env := environment(getenv)
	t := Target{
		Protocol: strings.ToLower(cmp.Or(protocol, env.setting("PROTOCOL"))), timeout: defaultTimeout,
		certificate:       env.setting("CERTIFICATE"),
		clientCertificate: env.setting("CLIENT_CERTIFICATE"),
		clientKey:         env.setting("CLIENT_KEY"),
	}
	if ms, err := strconv.ParseUint(env.setting("TIMEOUT"), 10, 31); err == nil {
		t.timeout = time.Duration(ms) * time.Millisecond
	}
	port := httpPort
	if t.Protocol == GRPC {
		port = grpcPort
	}
	if err := t.locate(cmp.Or(endpoint, env.setting("ENDPOINT"), "localhost:"+port), env); err != nil {
		return Target{}, err
	}
	if t.Protocol = cmp.Or(t.Protocol, HTTPProtobuf); !slices.Contains(Protocols, t.Protocol) {
		known := strings.Join(Protocols, ", ")
		return Target{}, fmt.Errorf("the protocol %q is unknown; want one of %s", t.Protocol, known)
	}

	base := strings.TrimSuffix(t.URL.Path, "/")
	if t.Protocol != GRPC && (endpoint != "" && base == "" || endpoint == "" && env.exactly("TRACES_ENDPOINT") == "") {
		t.URL.Path, t.URL.RawPath = base+tracesPath, strings.TrimSuffix(t.URL.EscapedPath(), "/")+tracesPath
	}
	return t, nil
}

// locate sets the URL, and the protocol if that is open and the address tells it.
func (t *Target) locate(address string, env environment) (err error) {
	if isGRPCName(address) && cmp.Or(t.Protocol, GRPC) == GRPC {
		t.Protocol, t.secure = GRPC, env.secure(strings.HasPrefix(address, "unix") || isLoopback(path.Base(address)))
		t.URL, err = url.Parse(address)
		return err
	}
	if !strings.Contains(address, "://") {
		scheme := "http://"
		if env.secure(isLoopback(address)) {
			scheme = "https://"
		}
		address = scheme + address
	}
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return errors.New("the endpoint is not a URL such as http://localhost:4318")
	case u.User != nil:
		return errors.New("the endpoint holds a user name, which OTLP clients do not send; " +
			"set " + envPrefix + "HEADERS instead")
	case u.RawQuery != "":
		return errors.New("the endpoint holds a query, which OTLP clients do not send; " +
			"set " + envPrefix + "HEADERS instead")
	case t.Protocol == "" && u.Port() == grpcPort:
		t.Protocol = GRPC
	}
	t.URL, t.secure = u, u.Scheme == "https"
	return nil
}

// isGRPCName reports whether address is in a form that only gRPC resolves.
func isGRPCName(address string) bool {
	return strings.HasPrefix(address, "unix:/") || strings.HasPrefix(address, "dns://")
}

func (t Target) grpcTarget() string {
	if name := t.URL.String(); isGRPCName(name) {
		return name
	}
	return t.URL.Host
}

func isLoopback(address string) bool {
	u, err := url.Parse("//" + address)
	return err == nil && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback())
}

// tlsConfig returns nil for a target that is not secure.
func (t Target) tlsConfig() (*tls.Config, error) {
	if !t.secure {
		return nil, nil
	}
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
