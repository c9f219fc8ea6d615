package recordingreceiver

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/collector/component"

	"github.com/spanmark/spanmark/internal/collector/relay"
	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/input"
	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/internal/mapper/rules/ruleyaml"
)

// Config is the receiver's configuration. README.md has the defaults.
type Config struct {
	// Directories are watched, with the folders below them.
	Directories []string `mapstructure:"directories"`
	// Exclude lists patterns, as in [filepath.Match], for names of files and
	// folders to pass over. Hidden ones always are.
	Exclude []string `mapstructure:"exclude"`
	// PollInterval is the pause between scans.
	PollInterval time.Duration `mapstructure:"poll_interval"`
	// Settle is how long a file must stay unchanged before it is read.
	Settle time.Duration `mapstructure:"settle"`
	// Storage names the extension that keeps progress across restarts.
	Storage *component.ID `mapstructure:"storage"`
	// MaxBatchBytes bounds a batch as protobuf. A larger span goes alone.
	MaxBatchBytes int `mapstructure:"max_batch_bytes"`
	// DeleteAfterSend deletes a file that was intact once all of it is accepted.
	DeleteAfterSend bool `mapstructure:"delete_after_send"`

	// RevealAttributes sends the attribute values and status messages of a recording even
	// if its program had processors or exporters of its own, which might have hidden them.
	RevealAttributes bool `mapstructure:"reveal_attributes"`

	// Rules apply to markers, after the default rules of their source.
	Rules []map[string]any `mapstructure:"rules"`
	// KeepAll keeps what the default rules drop or redact, private data included.
	KeepAll bool `mapstructure:"keep_all"`
	// Symbols is the path of an XRay binary or instrumentation map.
	Symbols string `mapstructure:"symbols"`

	Limits LimitsConfig `mapstructure:"limits"`

	_ struct{} // Prevents unkeyed literals.
}

// LimitsConfig bounds what one file can make the receiver do. Each is the spanmark
// command's flag of the same name, and has its default.
type LimitsConfig struct {
	MaxBytes         int64 `mapstructure:"max_bytes"`
	MaxExpansion     int64 `mapstructure:"max_expansion"`
	MaxRecordBytes   int64 `mapstructure:"max_record_bytes"`
	MaxDepth         int   `mapstructure:"max_depth"`
	MaxMarkers       int   `mapstructure:"max_markers"`
	MaxOpenIntervals int   `mapstructure:"max_open_intervals"`
	// MaxItems has the command's default if it is zero.
	MaxItems int `mapstructure:"max_items"`

	_ struct{} // Prevents unkeyed literals.
}

func defaultLimits() LimitsConfig {
	l := format.DefaultOptions().Limits
	return LimitsConfig{
		MaxBytes:         l.MaxBytes,
		MaxExpansion:     l.MaxExpansion,
		MaxRecordBytes:   l.MaxRecordBytes,
		MaxDepth:         l.MaxDepth,
		MaxMarkers:       mapper.DefaultFileMarkers,
		MaxOpenIntervals: mapper.DefaultFileOpenIntervals,
	}
}

// Validate reports every bad setting by its key.
func (c *Config) Validate() error {
	errs := []error{
		relay.Period("poll_interval", c.PollInterval),
		relay.Period("settle", c.Settle),
		relay.Positive("max_batch_bytes", c.MaxBatchBytes),
		relay.Positive("limits::max_bytes", c.Limits.MaxBytes),
		relay.Positive("limits::max_expansion", c.Limits.MaxExpansion),
		relay.Positive("limits::max_record_bytes", c.Limits.MaxRecordBytes),
		relay.Positive("limits::max_depth", c.Limits.MaxDepth),
		relay.Positive("limits::max_markers", c.Limits.MaxMarkers),
		relay.Positive("limits::max_open_intervals", c.Limits.MaxOpenIntervals),
		relay.Positive("limits::max_items", format.Limits{MaxItems: c.Limits.MaxItems}.ItemLimit()),
		relay.NoneEmpty("directories", c.Directories),
	}
	if len(c.Directories) == 0 {
		errs = append(errs, errors.New("directories: it is missing; list the folders to watch"))
	}
	for i, pattern := range c.Exclude {
		if _, err := filepath.Match(pattern, ""); err != nil || strings.Contains(pattern, "/") {
			errs = append(errs, fmt.Errorf("exclude[%d]: %q is not a pattern for one name, such as *.log", i, pattern))
		}
	}
	_, err := ruleyaml.Decode(c.Rules)
	return errors.Join(append(errs, err)...)
}

func (c *Config) excludes(name string) bool {
	return strings.HasPrefix(name, ".") || slices.ContainsFunc(c.Exclude, func(pattern string) bool {
		match, _ := filepath.Match(pattern, name) // Validate has seen the pattern.
		return match
	})
}

func (c *Config) inputOptions() (input.Options, error) {
	rules, err := ruleyaml.Decode(c.Rules)
	opt := input.Options{
		Options:          format.DefaultOptions(),
		Rules:            rules,
		Owed:             &input.OwedOptions{Reveal: c.RevealAttributes},
		Alone:            true,
		KeepAll:          c.KeepAll,
		MaxMarkers:       c.Limits.MaxMarkers,
		MaxOpenIntervals: c.Limits.MaxOpenIntervals,
	}
	opt.Symbols = c.Symbols
	opt.MaxBytes, opt.MaxExpansion = c.Limits.MaxBytes, c.Limits.MaxExpansion
	opt.MaxRecordBytes, opt.MaxDepth = c.Limits.MaxRecordBytes, c.Limits.MaxDepth
	opt.MaxItems = c.Limits.MaxItems
	return opt, err
}
