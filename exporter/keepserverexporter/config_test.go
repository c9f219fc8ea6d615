package keepserverexporter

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
	section, err := all.Sub("keep_server/" + name)
	require.NoError(t, err)
	cfg := defaultConfig().(*Config)
	if err := section.Unmarshal(cfg); err != nil {
		return nil, err
	}
	return cfg, cfg.Validate()
}

func TestTheDefaultIsLoopback(t *testing.T) {
	cfg, err := loadConfig(t, "none")
	require.NoError(t, err)
	assert.Equal(t, "localhost:4319", cfg.Server.NetAddr.Endpoint)
}

func TestEverySettingIsRead(t *testing.T) {
	cfg, err := loadConfig(t, "all")
	require.NoError(t, err)
	assert.Equal(t, "127.0.0.1:9", cfg.Server.NetAddr.Endpoint)
	assert.Equal(t, time.Minute, cfg.Retention)
	assert.Equal(t, 100, cfg.MaxNotices)
	assert.Equal(t, "file_storage", cfg.Storage.String())
	assert.Equal(t, "server.crt", cfg.Server.TLS.Get().CertFile)
	assert.Equal(t, "bearertokenauth", cfg.Server.Auth.Get().Config.AuthenticatorID.String())
}

func TestABadSettingIsNamed(t *testing.T) {
	for name, want := range map[string]string{
		"empty_endpoint":         "endpoint: it is empty",
		"retention_without_unit": "retention: 300ns",
		"bad_max_notices":        "max_notices: 0",
		"short_write_timeout":    "write_timeout: 10s",
		"unknown_key":            "max_polls",
	} {
		t.Run(name, func(t *testing.T) {
			_, err := loadConfig(t, name)
			assert.ErrorContains(t, err, want)
		})
	}
}
