package keepnoticeconnector_test

import (
	"fmt"

	"github.com/spanmark/spanmark/connector/keepnoticeconnector"
)

func ExampleNewFactory() {
	factory := keepnoticeconnector.NewFactory()
	cfg := factory.CreateDefaultConfig().(*keepnoticeconnector.Config)
	fmt.Println(factory.Type(), "holds up to", cfg.MaxWaiting, "notices:", cfg.Validate())
	// Output: keep_notice holds up to 65536 notices: <nil>
}
