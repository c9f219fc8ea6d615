package recordingreceiver

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/collector/component"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/input"
	"github.com/spanmark/spanmark/internal/mapper"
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

	// Rules apply to markers, after the default rules of their source.
	Rules []map[string]any `mapstructure:"rules"`
	// KeepAll turns off the dropping and merging that the default rules do.
	KeepAll bool `mapstructure:"keep_all"`
	// Symbols is the path of an XRay binary or instrumentation map.
	Symbols string `mapstructure:"symbols"`

	Limits Limits `mapstructure:"limits"`

	_ struct{} // Prevents unkeyed literals.
}

// Limits bound what one file can make the receiver do. Each is the spanmark
// command's flag of the same name, and has its default.
type Limits struct {
	MaxBytes         int64 `mapstructure:"max_bytes"`
	MaxExpansion     int64 `mapstructure:"max_expansion"`
	MaxRecordBytes   int64 `mapstructure:"max_record_bytes"`
	MaxDepth         int   `mapstructure:"max_depth"`
	MaxMarkers       int   `mapstructure:"max_markers"`
	MaxOpenIntervals int   `mapstructure:"max_open_intervals"`

	_ struct{} // Prevents unkeyed literals.
}

func defaultLimits() Limits {
	l := format.DefaultOptions().Limits
	return Limits{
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
	var errs []error
	check := func(ok bool, format string, args ...any) {
		if !ok {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	check(len(c.Directories) > 0, "directories is missing: list the folders to watch")
	check(!slices.Contains(c.Directories, ""), "directories has an empty entry")
	for _, pattern := range c.Exclude {
		_, err := filepath.Match(pattern, "")
		check(err == nil && !strings.Contains(pattern, "/"), "exclude has %q, want a pattern for one name, such as *.log", pattern)
	}
	// A bare number is taken as nanoseconds, which nobody means.
	check(c.PollInterval >= time.Millisecond, "poll_interval is %v, want at least 1ms", c.PollInterval)
	check(c.Settle >= time.Millisecond, "settle is %v, want at least 1ms", c.Settle)
	check(c.MaxBatchBytes > 0, "max_batch_bytes is %d, want at least 1", c.MaxBatchBytes)
	limit := func(key string, n int64) { check(n > 0, "limits::%s is %d, want at least 1", key, n) }
	limit("max_bytes", c.Limits.MaxBytes)
	limit("max_expansion", c.Limits.MaxExpansion)
	limit("max_record_bytes", c.Limits.MaxRecordBytes)
	limit("max_depth", int64(c.Limits.MaxDepth))
	limit("max_markers", int64(c.Limits.MaxMarkers))
	limit("max_open_intervals", int64(c.Limits.MaxOpenIntervals))
	_, err := mapper.DecodeRules(c.Rules)
	return errors.Join(append(errs, err)...)
}

func (c *Config) excludes(name string) bool {
	return strings.HasPrefix(name, ".") || slices.ContainsFunc(c.Exclude, func(pattern string) bool {
		match, _ := filepath.Match(pattern, name) // Validate has seen the pattern.
		return match
	})
}

func (c *Config) inputOptions() (input.Options, error) {
	rules, err := mapper.DecodeRules(c.Rules)
	opt := input.Options{
		Options:          format.DefaultOptions(),
		Rules:            rules,
		Alone:            true,
		KeepAll:          c.KeepAll,
		MaxMarkers:       c.Limits.MaxMarkers,
		MaxOpenIntervals: c.Limits.MaxOpenIntervals,
	}
	opt.Symbols, opt.Unacknowledged = c.Symbols, true
	opt.MaxBytes, opt.MaxExpansion = c.Limits.MaxBytes, c.Limits.MaxExpansion
	opt.MaxRecordBytes, opt.MaxDepth = c.Limits.MaxRecordBytes, c.Limits.MaxDepth
	return opt, err
}
