package keepnoticeconnector

import (
	"errors"
	"time"

	"go.opentelemetry.io/collector/component"

	"github.com/spanmark/spanmark/internal/collector/relay"
)

// Config is the connector's configuration. README.md has the defaults.
type Config struct {
	// Storage names the extension that keeps the notices which wait across a restart.
	Storage *component.ID `mapstructure:"storage"`
	// MaxWaiting bounds the notices that wait for the next consumer. Past it the oldest are lost.
	MaxWaiting int `mapstructure:"max_waiting"`
	// ShutdownTimeout is how long shutdown tries to pass on the notices that wait.
	ShutdownTimeout time.Duration `mapstructure:"shutdown_timeout"`

	_ struct{} // Prevents unkeyed literals.
}

// Validate reports every bad setting by its key.
func (c *Config) Validate() error {
	return errors.Join(
		relay.Positive("max_waiting", c.MaxWaiting),
		relay.Period("shutdown_timeout", c.ShutdownTimeout),
	)
}
