package keepprocessor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.uber.org/zap"

	"github.com/spanmark/spanmark/internal/collector/relay"
	"github.com/spanmark/spanmark/internal/recorder/keep"
)

// Start takes up what an earlier run left in the directory, and begins to follow the endpoints.
func (p *keepProcessor) Start(ctx context.Context, host component.Host) error {
	p.host = host
	if err := p.restore(); err != nil {
		return fmt.Errorf("directory: %w", err)
	}
	p.keeper.begin()
	running, stop := context.WithCancel(context.Background())
	p.stopBackground = stop
	p.background.Go(func() { p.catchUpOnNews(running) })
	if len(p.config.Endpoints) == 0 {
		return nil
	}

	telemetry := p.settings.TelemetrySettings
	telemetry.TracerProvider = nil // A span for each poll would be noise, and a slow one.
	client, err := p.config.Client.ToClient(ctx, host.GetExtensions(), telemetry)
	if err != nil {
		return fmt.Errorf("client: %w", err)
	}
	for i, endpoint := range p.config.Endpoints {
		key := fmt.Sprintf("endpoints[%d]", i)
		follower, err := keep.NewFollower(endpoint, client)
		if err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
		p.followers = append(p.followers, follower)
		p.background.Go(func() {
			defer client.CloseIdleConnections()
			follower.Run(running, p.hear, func(err error) { p.status.Set(key, err) })
		})
	}
	return nil
}

func (p *keepProcessor) restore() error {
	if p.config.Directory == "" {
		return nil
	}
	f, err := openFolder(p.config.Directory, p.settings.ID)
	if err != nil {
		return err
	}
	return p.keeper.restore(f)
}

// hear never waits for the ring.
func (p *keepProcessor) hear(page keep.Page) {
	if !p.keeper.hear(page) {
		return
	}
	select {
	case p.news <- struct{}{}:
	default:
	}
}

// newsInterval is the least time between two searches of the ring that news alone cause.
const newsInterval = 100 * time.Millisecond

func (p *keepProcessor) catchUpOnNews(ctx context.Context) {
	// news is nil while the goroutine rests from it.
	news := p.news
	var rested <-chan time.Time
	for {
		select {
		case <-news:
			p.keeper.catchUp()
			news, rested = nil, time.After(newsInterval)
		case <-rested:
			news = p.news
		case <-ctx.Done():
			p.keeper.catchUp()
			return
		}
	}
}

func (p *keepProcessor) reportStatus(err error) {
	event := componentstatus.NewEvent(componentstatus.StatusOK)
	if err == nil {
		p.logger.Info("Traces are kept and passed on again")
	} else {
		p.logger.Warn("Cannot keep or pass on all traces; will retry", zap.Error(err))
		event = componentstatus.NewRecoverableErrorEvent(err)
	}
	componentstatus.ReportStatus(p.host, event)
}

// Shutdown passes on what is kept, also by the latest notices.
// The other held spans stay in the directory, or are dropped without one.
func (p *keepProcessor) Shutdown(ctx context.Context) error {
	defer p.metrics.Shutdown()
	keep.PollLast(ctx, p.followers, p.hear)
	p.stopBackground()
	stopErr := relay.Finish(ctx, func() error {
		p.background.Wait()
		return nil
	})
	sendErr := p.tenants.Shutdown(ctx)
	return errors.Join(stopErr, sendErr, relay.Finish(ctx, p.keeper.close))
}
