package bridge

import (
	"context"
	"fmt"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"

	"github.com/spanmark/spanmark/internal/recorder/clock"
	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/recorder/record"
)

// watchToKeep starts the goroutines of flight mode. They give errors to otel.Handle on others,
// since the handler may call Shutdown, which waits for them.
func (r *Recorder) watchToKeep() {
	if r.keeping == nil {
		return
	}
	if r.keeping.policy.Slow > 0 {
		r.watcher.Go(r.watchForSlowSpans)
	}
	r.every(turnedDownInterval, func() { r.keeping.reportTurnedDown(func(err error) { go otel.Handle(err) }) })

	// A client of the program's own may ignore the context, so Shutdown does not wait for these polls.
	ctx, cancel := context.WithCancel(context.Background())
	r.watcher.Go(func() {
		<-r.stop
		cancel()
	})
	for _, follower := range r.config.following.followers {
		go r.follow(ctx, follower)
	}
}

// hear gives notices to every recorder of the process, since one may follow no endpoint.
func (r *Recorder) hear(page keep.Page) {
	r.keepNoticed(page)
	for _, other := range registry.all() {
		if other != r && other.canKeep() {
			other.keepNoticed(keep.Page{Notices: page.Notices})
		}
	}
}

func (r *Recorder) keepNoticed(page keep.Page) {
	if r.keeping.traces.Hear(page, r.buffer.Status().Horizon) {
		r.export.SendNoticed()
	}
}

// hearLastNotices lets the last export have the traces that were kept since the last poll.
// It leaves that export at least half of the time until the deadline of ctx.
func (r *Recorder) hearLastNotices(ctx context.Context) {
	if r.keeping == nil {
		return
	}
	deadline, _ := ctx.Deadline()
	ctx, cancel := context.WithTimeout(ctx, time.Until(deadline)/2)
	defer cancel()
	keep.PollLast(ctx, r.config.following.followers, r.hear)
}

func (r *Recorder) follow(ctx context.Context, follower *keep.Follower) {
	reports := rate.Sometimes{Interval: time.Minute}
	follower.Run(ctx, r.hear, func(err error) {
		if err != nil {
			reports.Do(func() { go otel.Handle(fmt.Errorf("spanmark: %w", err)) })
		}
	})
}

// watchForSlowSpans keeps a trace while it is still slow, since the ring may have wrapped by
// the time that it ends. It sleeps until the next span can fall due.
func (r *Recorder) watchForSlowSpans() {
	slow := r.keeping.policy.Slow
	pause := slow
	for {
		select {
		case <-time.After(pause):
		case <-r.stop:
			return
		}
		began := time.Now()
		untilNext := r.keepSlowOpenSpans()
		// The watch takes no more than a hundredth of the time.
		pause = max(untilNext, slow/8, 10*time.Millisecond, min(100*time.Since(began), time.Second))
	}
}

// keepSlowOpenSpans returns how long it is until another span can be slow.
func (r *Recorder) keepSlowOpenSpans() (untilNext time.Duration) {
	k, now := r.keeping, clock.Now().Unix()
	untilNext = k.policy.Slow
	var slow, slowSampled []trace.TraceID
	r.buffer.VisitOpen(func(payload []byte) {
		s, isSpan := record.AsSpan(payload)
		if !isSpan || s.Mirrored() {
			return
		}
		switch age := time.Duration(now - s.Start()); {
		case !k.policy.IsSlow(age):
			untilNext = min(untilNext, k.policy.Slow-max(age, 0))
		case k.isLong(s.Name()):
		case s.Sampled():
			slowSampled = append(slowSampled, s.IDs().Trace)
		default:
			slow = append(slow, s.IDs().Trace)
		}
	})
	for _, traceID := range slow {
		r.keep(traceID, keep.Slow, false)
	}
	for _, traceID := range slowSampled {
		r.wantExplained(traceID, now)
	}
	return untilNext
}

const turnedDownInterval = 10 * time.Second

// reportTurnedDown reports the counts if they have grown since the last report.
func (k *keeping) reportTurnedDown(report func(error)) {
	var total uint64
	var parts []string
	for reason, n := range k.traces.Counts().TurnedDown {
		if n > 0 {
			total += n
			parts = append(parts, fmt.Sprintf("%d %s", n, keep.Reason(reason)))
		}
	}
	if k.reportedTurnedDown.Swap(total) != total {
		report(fmt.Errorf("spanmark: traces that FlightMode's rates had no room for so far, by reason: %s",
			strings.Join(parts, ", ")))
	}
}
