package keepserverexporter

import (
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/confighttp"

	"github.com/spanmark/spanmark/internal/collector/relay"
	"github.com/spanmark/spanmark/internal/recorder/keep"
)

// Config is the exporter's configuration. README.md has the defaults.
type Config struct {
	// Server has the address, TLS and authentication.
	Server confighttp.ServerConfig `mapstructure:",squash"`
	// Retention is how long after it was made a notice is served.
	Retention time.Duration `mapstructure:"retention"`
	// MaxNotices bounds the notices that are held. Past it the oldest go early.
	MaxNotices int `mapstructure:"max_notices"`
	// Storage names the extension that keeps the notices across a restart.
	Storage *component.ID `mapstructure:"storage"`

	_ struct{} // Prevents unkeyed literals.
}

// Validate reports every bad setting by its key.
func (c *Config) Validate() error {
	errs := []error{relay.Period("retention", c.Retention), relay.Positive("max_notices", c.MaxNotices)}
	if c.Server.NetAddr.Endpoint == "" {
		// An empty address would listen on every interface.
		errs = append(errs, errors.New("endpoint: it is empty; give a host and a port, such as localhost:4319"))
	}
	if timeout := c.Server.WriteTimeout; timeout > 0 && timeout <= keep.MaxWait {
		errs = append(errs, fmt.Errorf("write_timeout: %v would cut off polls, which wait for %v",
			timeout, keep.MaxWait))
	}
	return errors.Join(errs...)
}
