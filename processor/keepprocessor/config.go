package keepprocessor

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"go.opentelemetry.io/collector/config/confighttp"

	"github.com/spanmark/spanmark/internal/collector/relay"
	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// Config is the configuration of the processor.
type Config struct {
	// Endpoints are the URLs of the keep_server exporters whose notices are followed.
	Endpoints []string `mapstructure:"endpoints"`
	// Client has the TLS settings, headers and authentication for all of them.
	Client confighttp.ClientConfig `mapstructure:"client"`

	// SampleRatio is the share of traces that pass at once, by their ids.
	SampleRatio float64 `mapstructure:"sample_ratio"`
	// Slow keeps a trace with a span that took this long. Zero keeps none.
	Slow time.Duration `mapstructure:"slow"`
	// Percentile, such as 99, keeps a trace whose local root is slower than so many in a
	// hundred of the recent ones with its service and name. Zero keeps none.
	Percentile float64 `mapstructure:"percentile"`
	// Rules keep a trace with a span that meets one of them.
	Rules []RuleConfig `mapstructure:"rules"`
	// PerSecond bounds the traces that each reason keeps.
	PerSecond float64 `mapstructure:"per_second"`
	// NoticedPerSecond bounds the traces that are kept because another process has kept them.
	NoticedPerSecond float64 `mapstructure:"noticed_per_second"`

	// BufferMiB is the size of the ring that holds the spans of all tenants.
	BufferMiB int `mapstructure:"buffer_mib"`
	// Directory, if set, is where held and kept spans outlast a restart or a kill.
	Directory string `mapstructure:"directory"`

	// RetryFor is how long kept spans that the next consumer refuses are tried again. Zero is no limit.
	RetryFor time.Duration `mapstructure:"retry_for"`
	// ShutdownTimeout is how long shutdown tries to deliver what is kept.
	ShutdownTimeout time.Duration `mapstructure:"shutdown_timeout"`

	// MetadataKeys are the keys of request metadata that tell tenants apart.
	MetadataKeys []string `mapstructure:"metadata_keys"`
	// MetadataCardinalityLimit is how many tenants may send spans to hold at a time.
	MetadataCardinalityLimit int `mapstructure:"metadata_cardinality_limit"`

	_ struct{} // Prevents unkeyed literals.
}

const maxBufferMiB = ring.MaxSize >> 20

// Validate names each key that is wrong.
func (c *Config) Validate() error {
	_, rulesErr := parseRules(c.Rules)
	errs := []error{
		c.validateFollowing(),
		relay.PeriodOrNone("slow", c.Slow),
		rulesErr,
		validateRate("per_second", c.PerSecond),
		validateRate("noticed_per_second", c.NoticedPerSecond),
		relay.Positive("buffer_mib", c.BufferMiB),
		relay.PeriodOrNone("retry_for", c.RetryFor),
		relay.Period("shutdown_timeout", c.ShutdownTimeout),
		relay.MetadataKeys(c.MetadataKeys),
		relay.Positive("metadata_cardinality_limit", c.MetadataCardinalityLimit),
	}
	if isShare := c.SampleRatio >= 0 && c.SampleRatio <= 1; !isShare {
		errs = append(errs, fmt.Errorf("sample_ratio: %v is not from 0 to 1; 0.01 is one in a hundred", c.SampleRatio))
	}
	policy := c.policy()
	if err := policy.Validate(); err != nil {
		errs = append(errs, fmt.Errorf("percentile: %v: %w", c.Percentile, err))
	}
	if c.BufferMiB > maxBufferMiB {
		errs = append(errs, fmt.Errorf("buffer_mib: %d is over %d; the unit is MiB", c.BufferMiB, maxBufferMiB))
	}
	return errors.Join(errs...)
}

func (c *Config) validateFollowing() error {
	var errs []error
	for i, endpoint := range c.Endpoints {
		if _, err := keep.NewFollower(endpoint, http.DefaultClient); err != nil {
			errs = append(errs, fmt.Errorf("endpoints[%d]: %w", i, err))
		} else if first := slices.Index(c.Endpoints, endpoint); first < i {
			errs = append(errs, fmt.Errorf("endpoints[%d]: it repeats endpoints[%d]", i, first))
		}
	}
	if c.Client.Endpoint != "" {
		errs = append(errs, errors.New("client.endpoint: it has no effect; list the URL under endpoints"))
	}
	if timeout := c.Client.Timeout; timeout != 0 && timeout <= keep.MaxWait {
		errs = append(errs, fmt.Errorf("client.timeout: %v would cut off a poll, which takes up to %v; leave it out",
			timeout, keep.MaxWait))
	}
	return errors.Join(errs...)
}

func validateRate(key string, perSecond float64) error {
	if perSecond > 0 {
		return nil
	}
	return fmt.Errorf("%s: %v is not positive", key, perSecond)
}

func (c *Config) policy() keep.Policy {
	return keep.Policy{
		Slow: c.Slow, Percentile: c.Percentile, PerSecond: c.PerSecond, NoticedPerSecond: c.NoticedPerSecond,
	}
}

func (c *Config) bufferSize() int { return c.BufferMiB << 20 }

// maxWaitingSize is the memory of waiting parcels from which senders are pushed back.
func (c *Config) maxWaitingSize() int64 { return int64(c.bufferSize() / 4) }
