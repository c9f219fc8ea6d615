package keepserverexporter

import (
	"context"
	"errors"
	"net/http"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.uber.org/zap"

	"github.com/spanmark/spanmark/internal/collector/relay"
	"github.com/spanmark/spanmark/internal/recorder/keep"
)

// linger is how long a notice is served at least before a shutdown. A follower pauses
// between polls, and would otherwise not get the last ones.
const linger = keep.PollInterval + 250*time.Millisecond

func (e *serverExporter) listen(ctx context.Context, host component.Host) error {
	routes := http.NewServeMux()
	routes.HandleFunc("GET "+keep.Path, e.answerPoll)
	server, err := e.cfg.Server.ToServer(ctx, host.GetExtensions(), e.set.TelemetrySettings, routes)
	if err != nil {
		return err
	}
	listener, err := e.cfg.Server.ToListener(ctx)
	if err != nil {
		return err
	}
	e.set.Logger.Info("Serving notices", zap.Stringer("endpoint", listener.Addr()))
	e.server = server
	e.serving.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			componentstatus.ReportStatus(host, componentstatus.NewFatalErrorEvent(err))
		}
	})
	return nil
}

// answerPoll holds no lock while it waits or writes, so a slow client delays only itself.
func (e *serverExporter) answerPoll(w http.ResponseWriter, r *http.Request) {
	ctx := context.WithoutCancel(r.Context()) // The metrics count a client that has gone, too.
	e.telemetry.ExporterKeepServerPolls.Add(ctx, 1)
	defer e.telemetry.ExporterKeepServerPolls.Add(ctx, -1)

	query := r.URL.Query()
	cursor := query.Get(keep.CursorParameter)
	page, news := e.board.read(cursor)
	if news != nil && query.Get(keep.WaitParameter) != keep.NoWait {
		select {
		case <-news:
		case <-time.After(keep.MaxWait):
		case <-e.closing:
		case <-r.Context().Done():
		}
		page, _ = e.board.read(cursor)
	}
	if page.Write(w) != nil {
		return // The client comes again with the same cursor.
	}
	e.telemetry.ExporterKeepServerServed.Add(ctx, int64(len(page.Notices)))
	if page.Missed > 0 {
		e.telemetry.ExporterKeepServerMissed.Add(ctx, int64(page.Missed))
	}
}

// stopServing answers the waiting polls, and cuts off the clients that do not take their answers.
func (e *serverExporter) stopServing(ctx context.Context) error {
	server := e.server
	if server == nil {
		return nil
	}
	e.server = nil
	select {
	case <-time.After(linger - e.board.quietFor()):
	case <-ctx.Done():
	}
	close(e.closing)

	defer e.serving.Wait()
	ctx, cancel := context.WithTimeout(ctx, relay.Grace)
	defer cancel()
	if server.Shutdown(ctx) != nil {
		return server.Close()
	}
	return nil
}
