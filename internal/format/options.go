package format

import (
	"fmt"
	"time"
)

// Options are what a reader may know besides the bytes.
type Options struct {
	Limits

	// Name is the input's path, or "-".
	Name string
	// ModTime is when the file was last written, if that is known.
	ModTime time.Time
	// Start is when a source without a wall clock began, if the user said.
	Start time.Time
	// Symbols is the path of an XRay binary or instrumentation map.
	Symbols string
}

// Limits bound what an input can make a reader do.
type Limits struct {
	// MaxBytes bounds an input's size after decompression.
	MaxBytes int64
	// MaxExpansion bounds how many times larger decompression makes an input.
	// It stops a bomb long before MaxBytes would.
	MaxExpansion int64
	// MaxRecordBytes bounds what a reader must hold at once: a frame, a JSON
	// string, an event.
	MaxRecordBytes int64
	// MaxDepth bounds the nesting of JSON and of attribute values.
	MaxDepth int
	// MaxItems bounds the elements of the lists in one record, and the empty ones in
	// all of an input. Zero means [DefaultMaxItems].
	MaxItems int
}

// The names of the limits, as [LimitError.Setting] has them.
const (
	SettingMaxBytes       = "max-bytes"
	SettingMaxExpansion   = "max-expansion"
	SettingMaxRecordBytes = "max-record-bytes"
	SettingMaxDepth       = "max-depth"
	SettingMaxItems       = "max-items"

	SettingMaxMarkers       = "max-markers"
	SettingMaxOpenIntervals = "max-open-intervals"
	SettingMaxSearchTraces  = "max-search-traces"
)

const (
	// freeBytes is the size up to which an input may expand at any ratio.
	freeBytes = 64 << 20
	// zstdAllowance is how much further than gzip zstd may expand. It packs
	// real traces that much better where each span repeats a long stack.
	zstdAllowance = 10
)

// DefaultOptions returns the options that hold unless the user sets others.
func DefaultOptions() Options {
	// gzip packs mere repetition at least 130-fold. The depth is that of
	// protobuf readers, so what is read can be sent.
	return Options{Limits: Limits{MaxBytes: 4 << 30, MaxExpansion: 100, MaxRecordBytes: 512 << 20, MaxDepth: 100}}
}

// CheckSize returns a [LimitError] if packed bytes may not become unpacked ones.
func (l Limits) CheckSize(packed, unpacked int64) error {
	return l.CheckExpansion(Expansion{Packed: packed, Unpacked: unpacked})
}

// An Expansion is how far decompression has got.
type Expansion struct {
	Packed, Unpacked int64
	Zstd             bool
}

// Suspect reports whether the input so far expands like a bomb.
func (l Limits) Suspect(e Expansion) bool {
	ratio := e.Unpacked / max(e.Packed, 1)
	if e.Zstd {
		ratio /= zstdAllowance
	}
	return ratio > l.MaxExpansion
}

// CheckExpansion returns a [LimitError] if decompression must not go on.
func (l Limits) CheckExpansion(e Expansion) error {
	if e.Unpacked > l.MaxBytes {
		return &LimitError{What: "the size in bytes after decompression", Max: l.MaxBytes, Setting: SettingMaxBytes}
	}
	if e.Unpacked <= freeBytes || !l.Suspect(e) {
		return nil
	}
	what := "the ratio of decompressed to compressed size"
	if e.Zstd {
		what = "a tenth of " + what
	}
	return &LimitError{What: what, Max: l.MaxExpansion, Setting: SettingMaxExpansion}
}

// CheckRecord returns a [LimitError] if a record of that size is too large.
func (l Limits) CheckRecord(size int64) error {
	if size > l.MaxRecordBytes {
		return &LimitError{
			What:    "the size in bytes of one record",
			Max:     l.MaxRecordBytes,
			Setting: SettingMaxRecordBytes,
		}
	}
	return nil
}

// CheckDepth returns a [LimitError] if nesting of that depth is too deep.
func (l Limits) CheckDepth(depth int) error {
	if depth > l.MaxDepth {
		return &LimitError{What: "the depth of nesting", Max: int64(l.MaxDepth), Setting: SettingMaxDepth}
	}
	return nil
}

// A LimitError says that an input is past a limit.
type LimitError struct {
	// What is the thing that there is too much of, such as "the number of markers".
	What string
	Max  int64
	// Setting names the limit as the command's flag does, without the dashes.
	Setting string
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("%s is over the limit of %d; raise %s to read it", e.What, e.Max, e.Setting)
}
