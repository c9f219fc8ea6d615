package keepprocessor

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

	config, err := load("keep")
	require.NoError(t, err)
	assert.InDelta(t, 0.01, config.SampleRatio, 0)
	config, err = load("keep/all")
	require.NoError(t, err)
	token, _ := config.Client.Headers.Get("Authorization")
	assert.EqualValues(t, "Bearer token", token)
	assert.Equal(t, &Config{
		Endpoints: []string{"http://localhost:4319", "https://gateway.example.com/v1/notices"}, Client: config.Client,
		Slow: 500 * time.Millisecond, Percentile: 99.9, PerSecond: 0.5, NoticedPerSecond: 20,
		Rules: []RuleConfig{
			{Service: "shop", Name: []any{"GET *", "!GET /health"}, AtLeast: 200 * time.Millisecond, Failed: true},
			{Name: "a, b", Attributes: map[string]any{"http.status_code": []any{429, ">=500"}, "retried": true}},
		},
		BufferMiB: 16, Directory: "/var/lib/spanmark", RetryFor: 30 * time.Second, ShutdownTimeout: 3 * time.Second,
		MetadataKeys: []string{"x-tenant"}, MetadataCardinalityLimit: 4,
	}, config)

	for name, want := range map[string]string{
		"unknown_key":           "invalid keys: endpoint",
		"no_scheme":             "endpoints[0]: want an http or https URL",
		"endpoint_twice":        "endpoints[1]: it repeats endpoints[0]",
		"client_endpoint":       "client.endpoint: it has no effect",
		"client_timeout":        "client.timeout: 5s would cut off a poll",
		"percent_for_ratio":     "sample_ratio: 10 is not from 0 to 1",
		"ratio_not_a_number":    "sample_ratio: NaN",
		"slow_without_unit":     "slow: 500ns is under 1ms",
		"ratio_for_percentile":  "percentile: 0.99",
		"no_rate":               "per_second: 0 is not positive",
		"negative_rate":         "noticed_per_second: -1",
		"bytes_for_mib":         "buffer_mib: 67108864 is over 2047",
		"unknown_rule_key":      "invalid keys: span",
		"empty_rule":            "rules[1]: it has no condition",
		"empty_patterns":        "rules[0].name: want a pattern",
		"no_value":              "rules[0].attributes.a: want a pattern",
		"bad_comparison":        `rules[0].attributes.a: "many" is not a number`,
		"rule_without_unit":     "rules[0].at_least: 200ns",
		"repeated_metadata_key": "metadata_keys[1]",
	} {
		_, err := load("keep/" + name)
		assert.ErrorContains(t, err, want, name)
	}
}
