package markermapprocessor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/confmap/confmaptest"
)

func loadConfig(t *testing.T, name string) (*Config, error) {
	t.Helper()
	all, err := confmaptest.LoadConf("testdata/config.yaml")
	require.NoError(t, err)
	require.True(t, all.IsSet(name))
	conf, err := all.Sub(name)
	require.NoError(t, err)
	config := defaultConfig().(*Config)
	if err := conf.Unmarshal(config); err != nil {
		return nil, err
	}
	return config, config.Validate()
}

func TestGoodConfigurations(t *testing.T) {
	config, err := loadConfig(t, "marker_map")
	require.NoError(t, err)
	assert.Equal(t, defaultConfig(), config)

	config, err = loadConfig(t, "marker_map/all")
	require.NoError(t, err)
	assert.Len(t, config.Rules, 2)
	assert.Equal(t, &Config{
		Wait: 500 * time.Millisecond, MaxOpen: time.Minute, Rules: config.Rules,
		MaxMarkers: 1000, MaxOpenIntervals: 10, MaxHeldMiB: 16, RepeatWindow: 50,
		RetryFor: 30 * time.Second, ShutdownTimeout: 3 * time.Second,
		MetadataKeys: []string{"x-tenant"}, MetadataCardinalityLimit: 4,
	}, config)
}

func TestBadConfigurationsNameTheKey(t *testing.T) {
	for name, want := range map[string]string{
		"unknown_key":           "wiat",
		"wait_without_unit":     "wait: 2ns is under 1ms",
		"retry_without_unit":    "retry_for: 300ns is under 1ms",
		"timeout_without_unit":  "shutdown_timeout: 30ns is under 1ms",
		"zero_wait":             "wait: 0s is not positive",
		"max_open_under_wait":   "max_open: 5s is less than wait",
		"negative_cap":          "max_markers: -1",
		"bytes_for_mib":         "max_held_mib: 268435456",
		"repeated_metadata_key": "metadata_keys[1]",
		"unknown_rule_key":      "rules[1].match.nmae: unknown key",
		"bad_rule_value":        `rules[0].kind: unknown value "clint"`,
	} {
		_, err := loadConfig(t, "marker_map/"+name)
		if assert.ErrorContains(t, err, want, name) {
			assert.NotContains(t, err.Error(), "line ", "the lines of the Collector's file are not known")
		}
	}
}
