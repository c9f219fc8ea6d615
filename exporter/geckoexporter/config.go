package geckoexporter

import (
	"errors"
	"fmt"
	"time"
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
	// Redact lists the attribute keys whose values are left out. A * stands
	// for any text.
	Redact []string `mapstructure:"redact"`
	// MaxLanes bounds the threads that show one service's concurrent work.
	MaxLanes int `mapstructure:"max_lanes"`

	Rotation Rotation `mapstructure:"rotation"`

	_ struct{} // Prevents unkeyed literals.
}

// Rotation bounds one profile, and all of them together.
type Rotation struct {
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
	var errs []error
	check := func(ok bool, format string, args ...any) {
		if !ok {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	r := c.Rotation
	check(c.Directory != "", "directory is missing: name a folder for the profiles")
	check(c.GroupBy == groupByWindow || c.GroupBy == groupByTrace, "group_by is %q, want %q or %q", c.GroupBy, groupByWindow, groupByTrace)
	// A bare number is taken as nanoseconds, which nobody means.
	check(c.Window >= time.Millisecond, "window is %v, want at least 1ms", c.Window)
	check(c.TraceWait >= time.Millisecond, "trace_wait is %v, want at least 1ms", c.TraceWait)
	check(c.MaxLanes > 0, "max_lanes is %d, want at least 1", c.MaxLanes)
	check(r.MaxProfileMiB > 0, "rotation::max_profile_mib is %d, want at least 1", r.MaxProfileMiB)
	check(r.MaxFiles >= 0, "rotation::max_files is %d, want a count, or 0 for no limit", r.MaxFiles)
	check(r.MaxTotalMiB >= 0, "rotation::max_total_mib is %d, want a size, or 0 for no limit", r.MaxTotalMiB)
	check(c.MaxHeldMiB >= r.MaxProfileMiB, "max_held_mib is %d, want at least rotation::max_profile_mib, which is %d", c.MaxHeldMiB, r.MaxProfileMiB)
	return errors.Join(errs...)
}
