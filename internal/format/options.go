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
	// Unacknowledged leaves out the spans of a recording that its process had
	// already delivered.
	Unacknowledged bool
}

// Limits bound what an input can make a reader do.
type Limits struct {
	// MaxBytes bounds an input's size after decompression.
	MaxBytes int64
	// MaxRecordBytes bounds one record: a frame, a line, an event.
	MaxRecordBytes int64
	// MaxDepth bounds the nesting of JSON and of attribute values.
	MaxDepth int
}

// DefaultOptions returns the options that hold unless the user sets others.
func DefaultOptions() Options {
	return Options{Limits: Limits{MaxBytes: 2 << 30, MaxRecordBytes: 1 << 30, MaxDepth: 200}}
}

// A LimitError says that an input is past one of its [Limits].
type LimitError struct {
	// What is the thing that is too large, such as "size after decompression".
	What string
	Max  int64
	// Setting names the limit as the command's flag does, without the dashes.
	Setting string
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("%s is over the limit of %d; raise %s to read it", e.What, e.Max, e.Setting)
}
