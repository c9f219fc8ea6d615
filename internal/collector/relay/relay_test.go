package relay_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/metric/noop"

	"github.com/spanmark/spanmark/internal/collector/relay"
)

func TestAFlushThatOutlastsShutdownReachesNoConsumer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := relay.NewOutlet(func(context.Context, ptrace.Traces) error { return nil }, noop.Int64Counter{})
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		sends := make(chan error, 2)
		err := o.Close(ctx, time.Second, func() error {
			<-o.Context().Done()
			sends <- o.ConsumeTraces(o.Context(), ptrace.NewTraces())
			time.Sleep(time.Hour)
			sends <- o.ConsumeTraces(o.Context(), ptrace.NewTraces())
			return nil
		})
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("Close returned %v, want the context's error", err)
		}
		if first, second := <-sends, <-sends; first != nil || !errors.Is(second, relay.ErrClosed) {
			t.Errorf("the send after the timeout got %v, and that after Close %v", first, second)
		}
	})
}

func TestAStatusHasOnlyTheHostOfAURL(t *testing.T) {
	for text, want := range map[string]string{
		`Post "http://me:hunter2@host:4318/v1/traces": refused`:  `Post "http://host:4318": refused`,
		`request to https://host?key=hunter2 responded with 401`: `request to https://host responded with 401`,
		`request to HTTPS://me:a@b@[::1]/hunter2/v1 failed`:      `request to HTTPS://[::1] failed`,
		`write /state/queue: no space left`:                      `write /state/queue: no space left`,
	} {
		var got error
		relay.NewStatus(func(err error) { got = err }).Set("send", errors.New(text))
		if got.Error() != want {
			t.Errorf("the status is %q, want %q", got, want)
		}
	}
}
