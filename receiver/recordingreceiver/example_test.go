package recordingreceiver_test

import (
	"fmt"

	"github.com/spanmark/spanmark/receiver/recordingreceiver"
)

func ExampleNewFactory() {
	factory := recordingreceiver.NewFactory()
	cfg := factory.CreateDefaultConfig().(*recordingreceiver.Config)
	fmt.Println(factory.Type(), "reads a file that is unchanged for", cfg.Settle)
	fmt.Println(cfg.Validate())
	// Output:
	// recording reads a file that is unchanged for 5s
	// directories: it is missing; list the folders to watch
}
