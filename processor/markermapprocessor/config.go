package markermapprocessor

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spanmark/spanmark/markermap"
)

// Config is the configuration of the processor.
type Config struct {
	// Wait is how long a marker is held for batches that are out of order.
	Wait time.Duration `mapstructure:"wait"`
	// MaxOpen is how long a start is held for its end.
	MaxOpen time.Duration `mapstructure:"max_open"`
	// Rules are written as in the command's rules file.
	Rules []map[string]any `mapstructure:"rules"`

	// The caps hold for all tenants together.
	MaxMarkers       int `mapstructure:"max_markers"`
	MaxOpenIntervals int `mapstructure:"max_open_intervals"`
	MaxHeldMiB       int `mapstructure:"max_held_mib"`

	// RepeatWindow is how many markers of a tenant are remembered, to know a repeat.
	RepeatWindow int `mapstructure:"repeat_window"`
	// RetryFor is how long a batch that the next consumer refuses is tried again.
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
		positive("wait", c.Wait),
		positive("max_markers", c.MaxMarkers),
		positive("max_open_intervals", c.MaxOpenIntervals),
		positive("max_held_mib", c.MaxHeldMiB),
		positive("repeat_window", c.RepeatWindow),
		positive("retry_for", c.RetryFor),
		positive("shutdown_timeout", c.ShutdownTimeout),
		positive("metadata_cardinality_limit", c.MetadataCardinalityLimit),
	}
	if c.Wait > 0 && c.Wait < time.Millisecond {
		errs = append(errs, fmt.Errorf("wait: %v is under 1ms; give it a unit, as in 2s", c.Wait))
	}
	if c.MaxOpen < c.Wait {
		errs = append(errs, fmt.Errorf("max_open: %v is less than wait, %v", c.MaxOpen, c.Wait))
	}
	if c.MaxHeldMiB > maxHeldMiB {
		errs = append(errs, fmt.Errorf("max_held_mib: %d is over %d; the unit is MiB, not bytes", c.MaxHeldMiB, maxHeldMiB))
	}
	seen := map[string]bool{}
	for i, key := range c.MetadataKeys {
		if key = strings.ToLower(key); key == "" || seen[key] {
			errs = append(errs, fmt.Errorf("metadata_keys[%d]: %q is empty or given twice; case does not count", i, key))
		}
		seen[key] = true
	}
	_, err := markermap.DecodeRules(c.Rules)
	return errors.Join(append(errs, err)...)
}

const maxHeldMiB = 1 << 20

func positive[T int | time.Duration](key string, value T) error {
	if value <= 0 {
		return fmt.Errorf("%s: %v is not positive", key, value)
	}
	return nil
}
