// Command spanmark converts, sends, views and explains traces, recordings and
// profiles. Run "spanmark help" for its commands.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/pkg/browser"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second Ctrl-C ends the program at once.
	browser.Stdout = os.Stderr
	a := &app{
		stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr,
		getenv: os.Getenv, now: time.Now, browse: browser.OpenURL,
	}
	os.Exit(a.run(ctx, os.Args[1:]))
}
