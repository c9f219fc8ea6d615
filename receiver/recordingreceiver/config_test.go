package recordingreceiver

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/confmap/confmaptest"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/input"
)

func loadConfig(t *testing.T, name string) (*Config, error) {
	t.Helper()
	all, err := confmaptest.LoadConf("testdata/config.yaml")
	require.NoError(t, err)
	section, err := all.Sub("recording/" + name)
	require.NoError(t, err)
	cfg := defaultConfig().(*Config)
	if err := section.Unmarshal(cfg); err != nil {
		return nil, err
	}
	return cfg, confmap.Validate(cfg)
}

func TestOnlyTheDirectoriesAreRequired(t *testing.T) {
	cfg, err := loadConfig(t, "least")
	require.NoError(t, err)
	options, err := cfg.inputOptions()
	require.NoError(t, err)
	assert.Equal(t, format.DefaultOptions().Limits, options.Limits)
}

func TestEverySettingIsRead(t *testing.T) {
	cfg, err := loadConfig(t, "all")
	require.NoError(t, err)
	assert.Equal(t, []string{"/var/lib/a", "/var/lib/b"}, cfg.Directories)
	assert.Equal(t, []string{"*.log"}, cfg.Exclude)
	assert.Equal(t, 10*time.Second, cfg.PollInterval)
	assert.Equal(t, time.Minute, cfg.Settle)
	assert.Equal(t, component.MustNewIDWithName("file_storage", "state"), *cfg.Storage)
	assert.Equal(t, 500, cfg.MaxBatchBytes)
	assert.Equal(t, 3*time.Second, cfg.ShutdownTimeout)
	assert.True(t, cfg.DeleteAfterSend)
	options, err := cfg.inputOptions()
	require.NoError(t, err)
	assert.Equal(t, input.Options{
		Alone: true,
		Owed:  &input.OwedOptions{Reveal: true},
		Options: format.Options{
			Limits:  format.Limits{MaxBytes: 1, MaxExpansion: 2, MaxRecordBytes: 3, MaxDepth: 4},
			Symbols: "/usr/bin/shop",
		},
		KeepAll:          true,
		MaxMarkers:       5,
		MaxOpenIntervals: 6,
	}, options)
}

func TestABadSettingIsNamed(t *testing.T) {
	for name, want := range map[string]string{
		"no_directories":             "directories: it is missing",
		"empty_directory":            "directories[0]: it is empty",
		"bad_exclude":                `exclude[0]: "[a"`,
		"exclude_with_folder":        `exclude[0]: "old/*.json"`,
		"poll_interval_without_unit": "poll_interval: 5ns",
		"bad_settle":                 "settle: 0s",
		"bad_shutdown_timeout":       "shutdown_timeout: 0s",
		"bad_max_batch_bytes":        "max_batch_bytes: 0",
		"bad_limit":                  "limits::max_depth: 0",
		"bad_rule":                   "kind",
		"unknown_key":                "include",
	} {
		t.Run(name, func(t *testing.T) {
			_, err := loadConfig(t, name)
			assert.ErrorContains(t, err, want)
		})
	}
}
