package slowphaseprocessor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/confmap/confmaptest"
)

func TestConfigurations(t *testing.T) {
	file, err := confmaptest.LoadConf("testdata/config.yaml")
	require.NoError(t, err)
	load := func(name string) (*Config, error) {
		require.True(t, file.IsSet(name), name)
		conf, err := file.Sub(name)
		require.NoError(t, err)
		config := defaultConfig().(*Config)
		if err := conf.Unmarshal(config); err != nil {
			return nil, err
		}
		return config, config.Validate()
	}

	_, err = load("slow_phase")
	require.NoError(t, err)
	config, err := load("slow_phase/all")
	require.NoError(t, err)
	assert.Equal(t, &Config{
		Budgets: []BudgetConfig{
			{Service: "frontend", Name: "GET /cart", Duration: 100 * time.Millisecond},
			{Name: "GET *", Duration: time.Second},
		},
		PhaseBy: []string{"db.system.name"}, PhaseExclude: []string{"sleep"}, PhaseWait: []string{"wait for *"},
		Wait: 500 * time.Millisecond, MaxHold: 10 * time.Second, MaxHeldMiB: 16, MaxPhases: 5,
		RetryFor: 30 * time.Second, ShutdownTimeout: 3 * time.Second,
		MetadataKeys: []string{"x-tenant"}, MetadataCardinalityLimit: 4,
	}, config)

	for name, want := range map[string]string{
		"unknown_key":           "invalid keys: budget",
		"unknown_budget_key":    "invalid keys: limit",
		"no_name":               "budgets[0].name: it is missing",
		"no_duration":           "budgets[0].duration: 0s",
		"budget_without_unit":   "budgets[1].duration: 250ns is under 1µs",
		"budget_twice":          `budgets[1].name: "a" has a budget already`,
		"budget_past_hold":      "budgets[0].duration: 5m0s is not under max_hold",
		"empty_phase":           "phase_wait[1]",
		"wait_without_unit":     "wait: 2ns is under 1ms",
		"max_hold_under_wait":   "max_hold: 1s is less than wait",
		"bytes_for_mib":         "max_held_mib: 268435456",
		"no_phases":             "max_phases: 0",
		"repeated_metadata_key": "metadata_keys[1]",
	} {
		_, err := load("slow_phase/" + name)
		assert.ErrorContains(t, err, want, name)
	}
}
