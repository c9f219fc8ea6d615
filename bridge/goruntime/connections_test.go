//go:build !spanmark_off

package goruntime

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/marker"
)

// slowCall returns a function that calls a slow server, over one connection.
func slowCall(t *testing.T, isHTTP2 bool) func(context.Context) {
	answerSlowly := func(http.ResponseWriter, *http.Request) { time.Sleep(3 * pause) }
	server := httptest.NewUnstartedServer(http.HandlerFunc(answerSlowly))
	server.EnableHTTP2 = isHTTP2
	server.StartTLS()
	t.Cleanup(server.Close)
	server.Client().Transport.(*http.Transport).MaxConnsPerHost = 1
	return func(context.Context) {
		answer, err := server.Client().Get(server.URL)
		if err != nil {
			t.Error(err)
			return
		}
		_ = answer.Body.Close()
	}
}

func TestAConnectionDoesNotCountForTheSpanThatDialedIt(t *testing.T) {
	for name, isHTTP2 := range map[string]bool{"HTTP1": false, "HTTP2": true} {
		t.Run(name, func(t *testing.T) {
			p := startProgram(t, nil)
			call := slowCall(t, isHTTP2)
			p.kept("dials", func(ctx context.Context) {
				call(ctx)
				p.kept("reuses", call)
			})

			spans := p.exported()
			if waited := spans.waited(spans.one("dials"), "network"); waited >= 3*pause {
				t.Errorf("the span that dialed has %v of the connection's waits", waited)
			}
			for _, name := range []string{"dials", "reuses"} {
				var inCall time.Duration
				for _, w := range spans.waits(spans.one(name), "select") {
					if w.Links().Len() == 0 && strings.Contains(w.Attr(marker.KeyStack), "slowCall") {
						inCall += durationOf(w)
					}
				}
				if inCall < 2*pause {
					t.Errorf("%s waits in its call, for no other span, for %v", name, inCall)
				}
			}
		})
	}
}

func TestAClientSpanKeepsItsWaitForAConnection(t *testing.T) {
	p := startProgram(t, nil)
	call := slowCall(t, false)
	var first sync.WaitGroup
	first.Go(func() { call(t.Context()) })
	time.Sleep(pause)
	p.kept("request", func(ctx context.Context) { p.span(ctx, "call", call, trace.WithSpanKind(trace.SpanKindClient)) })
	first.Wait()

	spans := p.exported()
	waits := spans.waits(spans.one("call"), "select")
	if len(waits) != 1 || !strings.Contains(waits[0].Attr(marker.KeyStack), "getConn") {
		t.Errorf("the call has the waits %q", spans.waitNames("call"))
	}
}

func TestAConnectionCountsForNoSpanThatDialedItBeforeTheReading(t *testing.T) {
	p := startProgram(t, nil)
	call := slowCall(t, false)
	var spans spanList
	p.span(t.Context(), "dials", func(ctx context.Context) {
		call(ctx)
		p.kept("reuses", func(ctx context.Context) {
			p.span(ctx, "client", call, trace.WithSpanKind(trace.SpanKindClient))
		})
		spans = p.exported()
	})
	if got := spans.waitNames("client"); got != nil {
		t.Errorf("the client span has the waits %q", got)
	}
}
