package markermapprocessor_test

import (
	"fmt"

	"github.com/spanmark/spanmark/processor/markermapprocessor"
)

// A Collector of your own lists the factory among its processors.
func ExampleNewFactory() {
	factory := markermapprocessor.NewFactory()
	config := factory.CreateDefaultConfig().(*markermapprocessor.Config)
	fmt.Println(factory.Type(), "waits", config.Wait)
	// Output: marker_map waits 2s
}
