package geckoexporter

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
	section, err := all.Sub("gecko/" + name)
	require.NoError(t, err)
	cfg := defaultConfig().(*Config)
	if err := section.Unmarshal(cfg); err != nil {
		return nil, err
	}
	return cfg, cfg.Validate()
}

func TestOnlyTheDirectoryIsRequired(t *testing.T) {
	_, err := loadConfig(t, "least")
	assert.NoError(t, err)
}

func TestEverySettingIsRead(t *testing.T) {
	cfg, err := loadConfig(t, "all")
	require.NoError(t, err)
	assert.Equal(t, &Config{
		Directory:  "/var/lib/profiles",
		GroupBy:    "trace",
		Window:     5 * time.Minute,
		TraceWait:  3 * time.Second,
		MaxHeldMiB: 64,
		Redact:     []string{"db.query.text", "http.request.header.*"},
		MaxLanes:   4,
		Rotation:   RotationConfig{MaxProfileMiB: 8, MaxTotalMiB: 200},
	}, cfg)
}

func TestABadSettingIsNamed(t *testing.T) {
	for name, want := range map[string]string{
		"no_directory":        "directory: it is missing",
		"bad_group_by":        `group_by: "service"`,
		"window_without_unit": "window: 60ns",
		"bad_trace_wait":      "trace_wait: -1s",
		"bad_max_lanes":       "max_lanes: 0",
		"bad_max_held_mib":    "max_held_mib: 4",
		"bad_max_profile_mib": "rotation::max_profile_mib: 0",
		"bad_max_files":       "rotation::max_files: -1",
		"bad_max_total_mib":   "rotation::max_total_mib: -1",
		"bytes_for_mib":       "max_held_mib: 134217728",
		"too_many_lanes":      "max_lanes: 1001 is over 1000",
		"unknown_key":         "max_days",
	} {
		t.Run(name, func(t *testing.T) {
			_, err := loadConfig(t, name)
			assert.ErrorContains(t, err, want)
		})
	}
}
