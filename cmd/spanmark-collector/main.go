// Spanmark-collector is a standard OpenTelemetry Collector with spanmark's
// components. Ready configurations are in the folder collector-config.
//
// Usage:
//
//	spanmark-collector --config FILE
//	spanmark-collector validate --config FILE
//	spanmark-collector components
package main

import (
	"log"
	"os"
	"runtime/debug"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/confmap/provider/envprovider"
	"go.opentelemetry.io/collector/confmap/provider/fileprovider"
	"go.opentelemetry.io/collector/confmap/provider/yamlprovider"
	"go.opentelemetry.io/collector/featuregate"
	"go.opentelemetry.io/collector/otelcol"
)

// statusGate has health_check go by the status of the components. The flag
// --feature-gates is read later, so it can turn the gate off again.
const statusGate = "extension.healthcheck.useComponentStatus"

func main() {
	if err := featuregate.GlobalRegistry().Set(statusGate, true); err != nil {
		log.Fatal(err)
	}
	if otelcol.NewCommand(settings()).Execute() != nil {
		os.Exit(1) // The command has printed the error.
	}
}

func settings() otelcol.CollectorSettings {
	return otelcol.CollectorSettings{
		BuildInfo: component.BuildInfo{
			Command:     "spanmark-collector",
			Description: "OpenTelemetry Collector with spanmark's components",
			Version:     version(),
		},
		Factories: factories,
		ConfigProviderSettings: otelcol.ConfigProviderSettings{
			ResolverSettings: confmap.ResolverSettings{
				ProviderFactories: []confmap.ProviderFactory{
					envprovider.NewFactory(),
					fileprovider.NewFactory(),
					yamlprovider.NewFactory(),
				},
			},
		},
	}
}

// release is the version that "make dist" stamps. Other builds go by the module's.
var release string

func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "(devel)"
}
