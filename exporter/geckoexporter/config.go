package geckoexporter

import (
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/collector/component"

	"github.com/spanmark/spanmark/internal/collector/relay"
	"github.com/spanmark/spanmark/internal/format/geckofile"
)

const (
	groupByWindow = "window"
	groupByTrace  = "trace"

	mib = 1 << 20
)

// Config is the exporter's configuration. README.md has the defaults.
type Config struct {
	// Directory takes the profiles. It is created if need be.
	Directory string `mapstructure:"directory"`
	// GroupBy says what one profile holds: "window" or "trace".
	GroupBy string `mapstructure:"group_by"`
	// Window is how long after its first span arrived a window is written.
	Window time.Duration `mapstructure:"window"`
	// TraceWait is how long after its latest span arrived a trace is written.
	TraceWait time.Duration `mapstructure:"trace_wait"`
	// MaxHeldMiB bounds the spans that are not yet written, as OTLP.
	MaxHeldMiB int `mapstructure:"max_held_mib"`
	// Redact lists the attribute keys whose values become REDACTED. A * stands
	// for any text.
	Redact []string `mapstructure:"redact"`
	// NoSkewCorrection shows spans at their own times, even where hosts' clocks disagree.
	NoSkewCorrection bool `mapstructure:"no_skew_correction"`
	// MaxLanes bounds the threads that show one service's concurrent work.
	MaxLanes int `mapstructure:"max_lanes"`

	// BestEffort makes profiles a by-product of the pipeline. No request waits or is
	// refused for their sake: the spans that cannot be held are dropped and counted.
	BestEffort bool `mapstructure:"best_effort"`
	// Storage names the extension that keeps the held spans across a restart.
	Storage *component.ID `mapstructure:"storage"`

	Rotation RotationConfig `mapstructure:"rotation"`

	_ struct{} // Prevents unkeyed literals.
}

// RotationConfig bounds one profile, and all of them together.
type RotationConfig struct {
	// MaxProfileMiB starts a new profile before one's spans, as OTLP, pass this size.
	MaxProfileMiB int `mapstructure:"max_profile_mib"`
	// MaxFiles is how many profiles are kept. Zero means no limit.
	MaxFiles int `mapstructure:"max_files"`
	// MaxTotalMiB is how large the files kept may be together. Zero means no limit.
	MaxTotalMiB int `mapstructure:"max_total_mib"`

	_ struct{} // Prevents unkeyed literals.
}

// Validate reports every bad setting by its key.
func (c *Config) Validate() error {
	r := c.Rotation
	errs := []error{
		relay.Period("window", c.Window),
		relay.Period("trace_wait", c.TraceWait),
		relay.MiB("max_held_mib", c.MaxHeldMiB),
		relay.Positive("max_lanes", c.MaxLanes),
		relay.MiB("rotation::max_profile_mib", r.MaxProfileMiB),
	}
	check := func(ok bool, format string, args ...any) {
		if !ok {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	check(c.Directory != "", "directory: it is missing; name a folder for the profiles")
	check(c.GroupBy == groupByWindow || c.GroupBy == groupByTrace,
		"group_by: %q is neither %q nor %q", c.GroupBy, groupByWindow, groupByTrace)
	check(c.MaxLanes <= geckofile.MaxLanes, "max_lanes: %d is over %d", c.MaxLanes, geckofile.MaxLanes)
	check(r.MaxFiles >= 0, "rotation::max_files: %d is negative; 0 is no limit", r.MaxFiles)
	check(r.MaxTotalMiB >= 0, "rotation::max_total_mib: %d is negative; 0 is no limit", r.MaxTotalMiB)
	check(c.MaxHeldMiB >= r.MaxProfileMiB,
		"max_held_mib: %d is less than rotation::max_profile_mib, %d", c.MaxHeldMiB, r.MaxProfileMiB)
	return errors.Join(errs...)
}
