package keepserverexporter_test

import (
	"fmt"

	"github.com/spanmark/spanmark/exporter/keepserverexporter"
)

func ExampleNewFactory() {
	factory := keepserverexporter.NewFactory()
	cfg := factory.CreateDefaultConfig().(*keepserverexporter.Config)
	fmt.Println(factory.Type(), "serves the notices of the last", cfg.Retention, "on", cfg.Server.NetAddr.Endpoint)
	// Output: keep_server serves the notices of the last 5m0s on localhost:4319
}
