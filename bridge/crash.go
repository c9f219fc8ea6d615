package bridge

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"go.opentelemetry.io/otel"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/marker"
)

// WithCrashReport has the runtime write its report of a panic, a fatal error or SIGQUIT
// into the file of [WithDir], as well as to standard error. Whoever reads the file then
// gets the message, an exception on the span that was to blame, and the stack of each open span.
//
// It is an option because it changes the whole process, for good: it calls
// [debug.SetCrashOutput], which replaces an earlier call's file, and [debug.SetTraceback]
// with "all".
func WithCrashReport() Option { return func(c *config) { c.reportsCrash = true } }

// crashRoom is reserved for a report, so that a full disk does not lose its start.
const crashRoom = 256 << 10

func (r *Recorder) prepareForCrash() {
	if !r.config.reportsCrash {
		return
	}
	if err := r.directCrashOutput(); err != nil {
		otel.Handle(fmt.Errorf("spanmark: a crash will leave no report: %w", err))
	}
}

func (r *Recorder) directCrashOutput() (err error) {
	if r.file == nil {
		return errors.New("the recorder has no file; WithDir or SPANMARK_DIR gives it one")
	}
	f, err := os.OpenFile(r.file.Path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }() // The runtime has a descriptor of its own.

	end := int64(len(r.file.Memory))
	head := r.buffer.CrashHead(r.ownTracer().number, r.config.hiddenOfCrash())
	if n, err := f.WriteAt(append(head, make([]byte, crashRoom)...), end); n < len(head) {
		return errors.Join(err, f.Truncate(end))
	}
	if _, err := f.Seek(end+int64(len(head)), io.SeekStart); err != nil {
		return err
	}
	debug.SetTraceback("all")
	return debug.SetCrashOutput(f, debug.CrashOptions{})
}

func (c *config) hiddenOfCrash() (hides ring.Hides) {
	if c.hides(string(semconv.ExceptionMessageKey)) {
		hides |= ring.HidesMessage
	}
	if c.hides(string(semconv.ExceptionStacktraceKey)) || c.hides(marker.KeyStack) {
		hides |= ring.HidesStacks
	}
	return hides
}

func (c *config) hides(key string) bool { return c.filter != nil && c.filter.Hides(key) }
