package relay

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Positive checks that a setting is above zero.
func Positive[T int | int64 | time.Duration](key string, value T) error {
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

// PeriodOrNone checks a duration for which zero stands for no limit.
func PeriodOrNone(key string, value time.Duration) error {
	if value == 0 {
		return nil
	}
	return Period(key, value)
}

// MiB checks a size, which may have been given in bytes by mistake.
func MiB(key string, value int) error {
	const most = 1 << 20
	if value > most {
		return fmt.Errorf("%s: %d is over %d; the unit is MiB, not bytes", key, value, most)
	}
	return Positive(key, value)
}

// NoneEmpty checks the entries of a list.
func NoneEmpty(key string, list []string) error {
	if i := slices.Index(list, ""); i >= 0 {
		return fmt.Errorf("%s[%d]: it is empty", key, i)
	}
	return nil
}

// MetadataKeys checks the setting metadata_keys.
func MetadataKeys(keys []string) error {
	var errs []error
	seen := map[string]bool{}
	for i, key := range keys {
		key = strings.ToLower(key)
		if key == "" || seen[key] {
			err := fmt.Errorf("metadata_keys[%d]: %q is empty or given twice; case does not count", i, key)
			errs = append(errs, err)
		}
		seen[key] = true
	}
	return errors.Join(errs...)
}
