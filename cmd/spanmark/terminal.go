package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/spanmark/spanmark/internal/termtext"
)

// terminal returns the width of a.stdout or a.stderr, if it is a terminal.
func terminal(w io.Writer) (width int, ok bool) {
	f, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(f.Fd())) {
		return 0, false
	}
	if width, _, err := term.GetSize(int(f.Fd())); err == nil && width > 0 {
		return width, true
	}
	return 80, true
}

// colored reports whether a.stdout or a.stderr should get colours.
func (a *app) colored(w io.Writer) bool {
	_, ok := terminal(w)
	return ok && a.getenv("NO_COLOR") == "" && a.getenv("TERM") != "dumb"
}

// say prints one line for the user. It may hold text from an input.
func (a *app) say(message string, args ...any) { a.sayAs("", "", fmt.Sprintf(message, args...)) }

func (a *app) warn(message string, args ...any) {
	a.sayAs("warning: ", "33", fmt.Sprintf(message, args...))
}

func (a *app) sayError(err error) {
	// A limit's error names its setting, which here is a flag.
	a.sayAs("error: ", "31", strings.Replace(err.Error(), "; raise max-", "; raise --max-", 1))
}

func (a *app) sayAs(label, color, message string) {
	a.bar.clear()
	if label != "" && a.colored(a.stderr) {
		label = "\x1b[" + color + "m" + label + "\x1b[0m"
	}
	_, _ = fmt.Fprintf(a.stderr, "spanmark: %s%s\n", label, termtext.Escape(message))
}

func (a *app) sayUsage(err error, cmd *cobra.Command) {
	// cobra spreads its suggestions over lines.
	a.sayAs("error: ", "31", strings.Join(strings.Fields(err.Error()), " "))
	_, _ = fmt.Fprintf(a.stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
}

// A progress is a bar that appears once work has taken a while. A nil one
// shows nothing.
type progress struct {
	show  func() *progressbar.ProgressBar
	due   time.Time
	bytes int64
	bar   *progressbar.ProgressBar
}

// startProgress replaces the bar by one for total bytes, or -1 if unknown.
func (a *app) startProgress(what string, total int64) {
	const delay = 500 * time.Millisecond
	a.stopProgress()
	if _, ok := terminal(a.stderr); !ok || a.getenv("TERM") == "dumb" {
		return
	}
	a.bar = &progress{due: time.Now().Add(delay), show: func() *progressbar.ProgressBar {
		return progressbar.NewOptions64(total,
			progressbar.OptionSetWriter(a.stderr),
			progressbar.OptionSetDescription(what),
			progressbar.OptionSetPredictTime(false),
			progressbar.OptionSetWidth(24),
			progressbar.OptionThrottle(100*time.Millisecond),
			progressbar.OptionSetSpinnerChangeInterval(0),
			progressbar.OptionClearOnFinish())
	}}
}

func (a *app) stopProgress() {
	a.bar.clear()
	a.bar = nil
}

// Drawing is best effort, so these two ignore its errors.

func (p *progress) add(bytes int) {
	if p == nil {
		return
	}
	p.bytes += int64(bytes)
	if p.bar == nil && time.Now().After(p.due) {
		p.bar = p.show()
	}
	if p.bar != nil {
		_ = p.bar.Set64(p.bytes)
	}
}

func (p *progress) clear() {
	if p != nil && p.bar != nil {
		_ = p.bar.Clear()
	}
}

// A watched writer stops at Ctrl-C, and tells of its progress.
type watched struct {
	ctx   context.Context
	w     io.Writer
	wrote func(bytes int)
}

func (w watched) Write(b []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	w.wrote(len(b))
	return w.w.Write(b)
}
