package main

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.opentelemetry.io/collector/config/configmiddleware"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/exporter/otlpexporter"
	"go.opentelemetry.io/collector/exporter/otlphttpexporter"
	"go.opentelemetry.io/collector/extension/extensionmiddleware"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/spanmark/spanmark/internal/collector/relay"
)

// A standard exporter takes a wrong credential or address for a fault of the spans, and so
// drops its whole queue, batch by batch. Where the queue is on disk, a middleware makes such
// an answer one to retry, and shows it in the exporter's status.
//
// No configuration names the middleware, since it would then fail to start whenever
// someone merges their own list of extensions over it.

var accessGuardID = component.MustNewID("spanmark_access_guard")

// withAccessGuard has the factory of otlp_grpc or otlp_http guard each queue of spans on disk.
func withAccessGuard(standard exporter.Factory) exporter.Factory {
	return guardingFactory{standard.(queuedFactory)}
}

type guardingFactory struct{ queuedFactory }

func (f guardingFactory) CreateTraces(
	ctx context.Context, set exporter.Settings, cfg component.Config,
) (exporter.Traces, error) {
	guard := []configmiddleware.Config{{ID: accessGuardID}}
	// Other signals share the configuration, so only a copy is changed.
	if c, ok := cfg.(*otlpexporter.Config); ok && isOnDisk(c.QueueConfig.Get()) {
		changed := *c
		changed.ClientConfig.Middlewares = slices.Concat(guard, c.ClientConfig.Middlewares)
		cfg = &changed
	}
	if c, ok := cfg.(*otlphttpexporter.Config); ok && isOnDisk(c.QueueConfig.Get()) {
		changed := *c
		changed.ClientConfig.Middlewares = slices.Concat(guard, c.ClientConfig.Middlewares)
		cfg = &changed
	}
	e, err := f.queuedFactory.CreateTraces(ctx, set, cfg)
	if err != nil {
		return nil, err
	}
	return guardedExporter{e}, nil
}

func isOnDisk(queue *exporterhelper.QueueBatchConfig) bool {
	return queue != nil && queue.StorageID != nil
}

type guardedExporter struct{ exporter.Traces }

func (e guardedExporter) Start(ctx context.Context, host component.Host) error {
	guard := &accessGuard{Host: host}
	guard.status = relay.NewStatus(guard.reportStatus)
	return e.Traces.Start(ctx, guard)
}

// An accessGuard is the middleware, and also a host that has it as an extension.
type accessGuard struct {
	component.Host
	component.StartFunc
	component.ShutdownFunc
	status *relay.Status
}

var (
	_ extensionmiddleware.GRPCClient = (*accessGuard)(nil)
	_ extensionmiddleware.HTTPClient = (*accessGuard)(nil)
	_ componentstatus.Reporter       = (*accessGuard)(nil)
)

func (g *accessGuard) GetExtensions() map[component.ID]component.Component {
	extensions := map[component.ID]component.Component{accessGuardID: g}
	maps.Copy(extensions, g.Host.GetExtensions())
	return extensions
}

func (g *accessGuard) Report(event *componentstatus.Event) {
	componentstatus.ReportStatus(g.Host, event)
}

func (g *accessGuard) reportStatus(err error) {
	if err == nil {
		g.Report(componentstatus.NewEvent(componentstatus.StatusOK))
	} else {
		g.Report(componentstatus.NewRecoverableErrorEvent(err))
	}
}

// deny notes an answer that refuses access, and returns the error that stands for it.
func (g *accessGuard) deny(answer string) error {
	err := fmt.Errorf("the backend answers %s; check the credential and the address", answer)
	g.status.Set("access", err)
	return err
}

func (g *accessGuard) allow() { g.status.Set("access", nil) }

func (g *accessGuard) GetGRPCClientOptions(context.Context) ([]grpc.DialOption, error) {
	return []grpc.DialOption{grpc.WithChainUnaryInterceptor(g.intercept)}, nil
}

func (g *accessGuard) intercept(
	ctx context.Context, method string, request, reply any,
	conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	err := invoke(ctx, method, request, reply, conn, options...)
	switch code := status.Code(err); code {
	case codes.Unauthenticated, codes.PermissionDenied, codes.Unimplemented, codes.NotFound:
		denial := g.deny(code.String())
		return status.Errorf(codes.Unavailable, "%v: %s", denial, status.Convert(err).Message())
	case codes.OK:
		g.allow()
	}
	return err
}

func (g *accessGuard) GetHTTPRoundTripper(context.Context) (extensionmiddleware.WrapHTTPRoundTripperFunc, error) {
	return func(_ context.Context, next http.RoundTripper) (http.RoundTripper, error) {
		return guardedTransport{g, next}, nil
	}, nil
}

type guardedTransport struct {
	guard *accessGuard
	next  http.RoundTripper
}

func (t guardedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	switch response.StatusCode {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound:
		_ = response.Body.Close() // Nothing was read that could be lost.
		return nil, t.guard.deny(http.StatusText(response.StatusCode))
	case http.StatusOK, http.StatusAccepted, http.StatusNoContent:
		t.guard.allow()
	}
	return response, nil
}
