// Package receiptextension is the Collector extension "delivery_receipt". As a middleware of
// the exporters otlp_grpc and otlp_http, it tells the receiver "recording" what the backend
// answered. The exporters themselves only log a partial success.
//
// It changes no request and no answer, and passes over those of other receivers.
package receiptextension

import (
	"context"
	"slices"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/extension"
	"go.opentelemetry.io/collector/extension/extensioncapabilities"
	"go.opentelemetry.io/collector/extension/extensionmiddleware"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"go.opentelemetry.io/collector/pipeline"

	"github.com/spanmark/spanmark/receiver/recordingreceiver/internal/receipt"
)

// NewFactory returns the factory of the extension "delivery_receipt", which has no settings.
func NewFactory() extension.Factory {
	return extension.NewFactory(
		component.MustNewType("delivery_receipt"),
		func() component.Config { return new(config) },
		func(context.Context, extension.Settings, component.Config) (extension.Extension, error) {
			return new(issuer), nil
		},
		component.StabilityLevelAlpha,
	)
}

type config struct{}

type issuer struct {
	component.StartFunc
	component.ShutdownFunc
	// layout is set before any receiver starts.
	layout layout
}

var (
	_ receipt.Issuer                              = (*issuer)(nil)
	_ extensionmiddleware.GRPCClient              = (*issuer)(nil)
	_ extensionmiddleware.HTTPClient              = (*issuer)(nil)
	_ extensioncapabilities.ConfigSnapshotWatcher = (*issuer)(nil)
)

// A layout is the part of the Collector's configuration that says where spans go.
type layout struct {
	Connectors map[component.ID]struct{} `mapstructure:"connectors"`
	Service    struct {
		Pipelines map[pipeline.ID]struct {
			Receivers []component.ID `mapstructure:"receivers"`
			Exporters []component.ID `mapstructure:"exporters"`
		} `mapstructure:"pipelines"`
	} `mapstructure:"service"`
}

func (i *issuer) NotifyConfigSnapshot(_ context.Context, snapshot extensioncapabilities.ConfigSnapshot) error {
	return snapshot.Effective().Unmarshal(&i.layout, confmap.WithIgnoreUnused())
}

// CountExporters counts those that do not use the extension too, so their silence is missed.
func (i *issuer) CountExporters(receiver component.ID) int {
	exporters := map[component.ID]bool{}
	for _, p := range i.layout.Service.Pipelines {
		if !slices.Contains(p.Receivers, receiver) {
			continue
		}
		for _, id := range p.Exporters {
			if _, isConnector := i.layout.Connectors[id]; isConnector {
				return 0 // It may send the spans anywhere.
			}
			if id.Type().String() != "debug" { // That has no backend.
				exporters[id] = true
			}
		}
	}
	return len(exporters)
}

// noteAnswer notes a backend's answer of success. The request is protobuf, or nil if it could
// not be read.
func noteAnswer(r *receipt.Receipt, by receipt.Exporter, request []byte, answer ptraceotlp.ExportResponse) {
	partial := answer.PartialSuccess()
	if partial.RejectedSpans() > 0 {
		r.NoteRejected(by, partial.RejectedSpans(), partial.ErrorMessage())
		return
	}
	r.NoteTaken(by, request)
}
