package slowphaseprocessor

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"go.opentelemetry.io/collector/component"

	"github.com/spanmark/spanmark/internal/analysis/slowphase"
	"github.com/spanmark/spanmark/internal/cli/hotspot"
	"github.com/spanmark/spanmark/internal/collector/relay"
)

// Config is the configuration of the processor.
type Config struct {
	// Budgets are tried in order. The first that matches a span is its budget.
	Budgets []BudgetConfig `mapstructure:"budgets"`
	// PhaseBy lists keys of span or resource attributes. A phase is named by the
	// first that its span has, or else by the span's name.
	PhaseBy []string `mapstructure:"phase_by"`
	// PhaseExclude has patterns for the phases that are never blamed.
	PhaseExclude []string `mapstructure:"phase_exclude"`
	// PhaseWait has patterns for the phases that wait for parallel tasks.
	PhaseWait []string `mapstructure:"phase_wait"`

	// NoSkewCorrection judges spans by their own times, even where hosts' clocks disagree.
	NoSkewCorrection bool `mapstructure:"no_skew_correction"`

	// Wait is how long a trace whose root has come is held after its last span.
	Wait time.Duration `mapstructure:"wait"`
	// MaxHold is how long any trace is held after its first span.
	MaxHold time.Duration `mapstructure:"max_hold"`
	// MaxHeldMiB caps what all tenants hold together.
	MaxHeldMiB int `mapstructure:"max_held_mib"`
	// MaxPhases is how many phases of each budget the verdicts' metric tells apart.
	MaxPhases int `mapstructure:"max_phases"`

	// Storage names the extension that keeps the held spans across a restart.
	Storage *component.ID `mapstructure:"storage"`
	// FlushOnShutdown has shutdown send the traces whose root has not come, as it does without storage.
	FlushOnShutdown bool `mapstructure:"flush_on_shutdown"`

	// RetryFor is how long spans that the next consumer refuses are tried again. Zero is no limit.
	RetryFor time.Duration `mapstructure:"retry_for"`
	// ShutdownTimeout is how long shutdown tries to deliver what is held.
	ShutdownTimeout time.Duration `mapstructure:"shutdown_timeout"`

	// MetadataKeys are the keys of request metadata that tell tenants apart.
	MetadataKeys []string `mapstructure:"metadata_keys"`
	// MetadataCardinalityLimit is how many tenants may hold spans at a time.
	MetadataCardinalityLimit int `mapstructure:"metadata_cardinality_limit"`

	_ struct{} // Prevents unkeyed literals.
}

// A BudgetConfig is the time that some spans may take. In a pattern, * matches any text.
type BudgetConfig struct {
	// Name is a pattern for the span's name.
	Name string `mapstructure:"name"`
	// Service is a pattern for its service. Empty matches all.
	Service string `mapstructure:"service"`
	// Duration is the budget.
	Duration time.Duration `mapstructure:"duration"`

	_ struct{} // Prevents unkeyed literals.
}

// Validate names each key that is wrong.
func (c *Config) Validate() error {
	errs := []error{
		relay.NoneEmpty("phase_by", c.PhaseBy),
		relay.NoneEmpty("phase_exclude", c.PhaseExclude),
		relay.NoneEmpty("phase_wait", c.PhaseWait),
		relay.Period("wait", c.Wait),
		relay.MiB("max_held_mib", c.MaxHeldMiB),
		relay.Positive("max_phases", c.MaxPhases),
		relay.PeriodOrNone("retry_for", c.RetryFor),
		relay.Period("shutdown_timeout", c.ShutdownTimeout),
		relay.MetadataKeys(c.MetadataKeys),
		relay.Positive("metadata_cardinality_limit", c.MetadataCardinalityLimit),
	}
	if c.MaxHold < c.Wait {
		errs = append(errs, fmt.Errorf("max_hold: %v is less than wait, %v", c.MaxHold, c.Wait))
	}
	for i := range c.Budgets {
		errs = append(errs, c.validateBudget(i))
	}
	return errors.Join(errs...)
}

func (c *Config) validateBudget(i int) error {
	b := c.Budgets[i]
	first := slices.IndexFunc(c.Budgets, func(other BudgetConfig) bool {
		return other.Name == b.Name && other.Service == b.Service
	})
	switch {
	case b.Name == "":
		return fmt.Errorf(`budgets[%d].name: it is missing; "*" matches every span`, i)
	case first < i:
		return fmt.Errorf("budgets[%d].name: %q has a budget already, in budgets[%d]", i, b.Name, first)
	case b.Duration < time.Microsecond:
		return fmt.Errorf("budgets[%d].duration: %v is under 1µs; give it with a unit, as in 250ms", i, b.Duration)
	case b.Duration >= c.MaxHold:
		return fmt.Errorf(
			"budgets[%d].duration: %v is not under max_hold, %v, so a span's first phases would have left",
			i, b.Duration, c.MaxHold)
	}
	return nil
}

// keepsAtShutdown reports whether a trace whose root has not come waits for the next run.
func (c *Config) keepsAtShutdown() bool { return c.Storage != nil && !c.FlushOnShutdown }

func (c *Config) settings() slowphase.Settings {
	s := slowphase.Settings{KindBy: c.PhaseBy, Exclude: c.PhaseExclude, Waits: c.PhaseWait, CausesIn: hotspot.Causes}
	for _, b := range c.Budgets {
		s.Budgets = append(s.Budgets, slowphase.Budget{Name: b.Name, Service: b.Service, Limit: b.Duration})
	}
	return s
}
