package geckoexporter_test

import (
	"fmt"

	"github.com/spanmark/spanmark/exporter/geckoexporter"
)

func ExampleNewFactory() {
	factory := geckoexporter.NewFactory()
	cfg := factory.CreateDefaultConfig().(*geckoexporter.Config)
	fmt.Println(factory.Type(), "writes a profile for each", cfg.GroupBy, "of", cfg.Window)
	fmt.Println(cfg.Validate())
	// Output:
	// gecko writes a profile for each window of 1m0s
	// directory: it is missing; name a folder for the profiles
}
