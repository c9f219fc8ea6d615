// Package relay has what the Collector processors that hold data and send it on
// later share: tenants, retries and the checks of their settings. It imports
// nothing of the Collector, so that the root module need not require it.
package relay

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// TenantName returns a text that is equal for the requests that agree in the
// metadata of the given keys. Get returns a request's values for a key.
func TenantName(keys []string, get func(string) []string) string {
	var name []byte
	for _, key := range keys {
		name = fmt.Appendf(name, "%q", get(key))
	}
	return string(name)
}

// TenantMetadata returns the metadata that a tenant's batches carry.
func TenantMetadata(keys []string, get func(string) []string) map[string][]string {
	kept := map[string][]string{}
	for _, key := range keys {
		if values := get(key); len(values) > 0 {
			kept[key] = values
		}
	}
	return kept
}

// The bounds of a [Backoff]'s pause.
const (
	MinBackoff = 100 * time.Millisecond
	MaxBackoff = 5 * time.Second
)

// A Backoff spaces out the tries at a consumer that fails. The zero value is ready.
type Backoff struct {
	pause time.Duration
	until time.Time
}

// Left returns how long it is to the next try, or zero if that is due.
func (b *Backoff) Left() time.Duration { return max(time.Until(b.until), 0) }

// Note takes the outcome of a try.
func (b *Backoff) Note(err error) {
	if err == nil {
		*b = Backoff{}
		return
	}
	b.pause = min(max(2*b.pause, MinBackoff), MaxBackoff)
	b.until = time.Now().Add(b.pause)
}

// Positive checks that a setting is above zero.
func Positive[T int | time.Duration](key string, value T) error {
	if value <= 0 {
		return fmt.Errorf("%s: %v is not positive", key, value)
	}
	return nil
}

// Period checks a duration. One without a unit is read as nanoseconds.
func Period(key string, value time.Duration) error {
	if value > 0 && value < time.Millisecond {
		return fmt.Errorf("%s: %v is under 1ms; give it a unit, as in 2s", key, value)
	}
	return Positive(key, value)
}

// MiB checks a size, which may have been given in bytes by mistake.
func MiB(key string, value int) error {
	const most = 1 << 20
	if value > most {
		return fmt.Errorf("%s: %d is over %d; the unit is MiB, not bytes", key, value, most)
	}
	return Positive(key, value)
}

// MetadataKeys checks the setting metadata_keys.
func MetadataKeys(keys []string) error {
	var errs []error
	seen := map[string]bool{}
	for i, key := range keys {
		if key = strings.ToLower(key); key == "" || seen[key] {
			errs = append(errs, fmt.Errorf("metadata_keys[%d]: %q is empty or given twice; case does not count", i, key))
		}
		seen[key] = true
	}
	return errors.Join(errs...)
}
