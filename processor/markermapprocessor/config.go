package markermapprocessor

import (
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/collector/component"

	"github.com/spanmark/spanmark/internal/collector/relay"
	"github.com/spanmark/spanmark/internal/mapper/rules/ruleyaml"
)

// Config is the configuration of the processor.
type Config struct {
	// Wait is how long a marker is held for batches that are out of order.
	Wait time.Duration `mapstructure:"wait"`
	// MaxOpen is how long a start is held for its end.
	MaxOpen time.Duration `mapstructure:"max_open"`
	// Rules are written as in the command's rules file.
	Rules []map[string]any `mapstructure:"rules"`

	// Storage names the extension that keeps the held markers across a restart.
	Storage *component.ID `mapstructure:"storage"`
	// FlushOnShutdown has shutdown send open intervals as unfinished, as it does without storage.
	FlushOnShutdown bool `mapstructure:"flush_on_shutdown"`

	// KafkaOffsets keeps apart the markers on either side of a gap in a Kafka partition's offsets.
	KafkaOffsets bool `mapstructure:"kafka_offsets"`

	// The caps hold for all tenants together.
	MaxMarkers       int `mapstructure:"max_markers"`
	MaxOpenIntervals int `mapstructure:"max_open_intervals"`
	MaxHeldMiB       int `mapstructure:"max_held_mib"`

	// RepeatWindow is how many markers of a tenant are remembered, to know a repeat.
	RepeatWindow int `mapstructure:"repeat_window"`
	// RetryFor is how long a batch that the next consumer refuses is tried again. Zero is no limit.
	RetryFor time.Duration `mapstructure:"retry_for"`
	// ShutdownTimeout is how long shutdown tries to deliver what is held.
	ShutdownTimeout time.Duration `mapstructure:"shutdown_timeout"`

	// MetadataKeys are the keys of request metadata that tell tenants apart.
	MetadataKeys []string `mapstructure:"metadata_keys"`
	// MetadataCardinalityLimit is how many tenants there may be at a time.
	MetadataCardinalityLimit int `mapstructure:"metadata_cardinality_limit"`

	_ struct{} // Prevents unkeyed literals.
}

// Validate names each key that is wrong.
func (c *Config) Validate() error {
	errs := []error{
		relay.Period("wait", c.Wait),
		relay.Positive("max_markers", c.MaxMarkers),
		relay.Positive("max_open_intervals", c.MaxOpenIntervals),
		relay.MiB("max_held_mib", c.MaxHeldMiB),
		relay.Positive("repeat_window", c.RepeatWindow),
		relay.PeriodOrNone("retry_for", c.RetryFor),
		relay.Period("shutdown_timeout", c.ShutdownTimeout),
		relay.Positive("metadata_cardinality_limit", c.MetadataCardinalityLimit),
		relay.MetadataKeys(c.MetadataKeys),
	}
	if c.MaxOpen < c.Wait {
		errs = append(errs, fmt.Errorf("max_open: %v is less than wait, %v", c.MaxOpen, c.Wait))
	}
	_, err := ruleyaml.Decode(c.Rules)
	return errors.Join(append(errs, err)...)
}
