// Package wallclock places in time a source that has only a monotonic clock.
package wallclock

import "github.com/spanmark/spanmark/internal/format"

// Start returns the Unix nanosecond at which a source of the given length
// began. Unless the user said when, that is an estimate, and the sink is told.
func Start(source string, length int64, opt format.Options, sink format.Sink) (start int64, estimated bool) {
	if !opt.Start.IsZero() {
		return opt.Start.UnixNano(), false
	}
	guess := "its times count from 1970"
	if !opt.ModTime.IsZero() {
		start, guess = max(opt.ModTime.UnixNano()-length, 0), "it is taken to end when the file was last written"
	}
	sink.Warn(format.Note(source + " has no wall clock, so " + guess + "; give --start to say when it began"))
	return start, true
}

// CheckMillis notes a field of Unix milliseconds that would be a date of our time if it were seconds.
func CheckMillis(field string, millis float64, sink format.Sink) {
	if millis >= 1e9 && millis < 4e9 {
		sink.Warn(format.Note(field + " lies in 1970: it counts milliseconds, and may have been given in seconds"))
	}
}
