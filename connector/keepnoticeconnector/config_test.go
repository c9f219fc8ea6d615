package keepnoticeconnector

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap/confmaptest"
)

func loadConfig(t *testing.T, name string) (*Config, error) {
	t.Helper()
	all, err := confmaptest.LoadConf("testdata/config.yaml")
	require.NoError(t, err)
	section, err := all.Sub("keep_notice/" + name)
	require.NoError(t, err)
	cfg := defaultConfig().(*Config)
	if err := section.Unmarshal(cfg); err != nil {
		return nil, err
	}
	return cfg, cfg.Validate()
}

func TestEverySettingIsRead(t *testing.T) {
	cfg, err := loadConfig(t, "all")
	require.NoError(t, err)
	storage := component.MustNewID("file_storage")
	assert.Equal(t, &Config{Storage: &storage, MaxWaiting: 10, ShutdownTimeout: 2 * time.Second}, cfg)
}

func TestABadSettingIsNamed(t *testing.T) {
	for name, want := range map[string]string{
		"bad_max_waiting":      "max_waiting: 0",
		"timeout_without_unit": "shutdown_timeout: 5ns",
		"unknown_key":          "reasons",
	} {
		t.Run(name, func(t *testing.T) {
			_, err := loadConfig(t, name)
			assert.ErrorContains(t, err, want)
		})
	}
}
