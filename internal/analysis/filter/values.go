package filter

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
)

// An ID is a trace id as a user gives it: its first digits, or all of them
// with or without the leading zeros.
type ID string

// ParseID checks an id.
func ParseID(s string) (ID, error) {
	s = strings.ToLower(s)
	if s == "" || len(s) > 32 || strings.Trim(s, "0123456789abcdef") != "" {
		return "", errors.New("want up to 32 hex digits")
	}
	return ID(s), nil
}

func (want ID) matches(id [16]byte) bool {
	var digits [32]byte
	hex.Encode(digits[:], id[:])
	return string(digits[:len(want)]) == string(want) ||
		string(bytes.TrimLeft(digits[:], "0")) == strings.TrimLeft(string(want), "0")
}

// A Time is a moment by the clock, or by its distance from an end of the input.
// The zero value is no moment.
type Time struct {
	set, relative bool
	nanoseconds   int64
}

// ParseTime reads a time in RFC 3339, a duration after the input's start, or a
// negative duration before its end.
func ParseTime(s string) (Time, error) {
	if d, err := time.ParseDuration(s); err == nil {
		return Time{set: true, relative: true, nanoseconds: int64(d)}, nil
	}
	t, err := time.Parse(time.RFC3339Nano, s)
	if err != nil {
		return Time{}, errors.New("want a time with its zone, such as 2026-01-31T09:30:00Z, " +
			"or an offset such as 1.5s or -10s")
	}
	// Unlike UnixNano, Sub saturates.
	return Time{set: true, nanoseconds: int64(t.Sub(time.Unix(0, 0)))}, nil
}

func (t Time) within(whole spantree.Interval) int64 {
	switch {
	case !t.relative:
		return t.nanoseconds
	case t.nanoseconds < 0:
		return whole.End + t.nanoseconds
	default:
		return whole.Start + min(t.nanoseconds, math.MaxInt64-whole.Start)
	}
}
