package export

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/spanmark/spanmark/internal/otlp/backoff"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// An outbox sends the requests for one destination until each has a fate: answers.go
// says which. Its methods may be called concurrently.
//
// It has two queues. A request that fails again and again moves from the usual one to
// that of the suspects, so that it holds up no other.
type outbox struct {
	caller *caller
	reader *ring.Reader
	report func(error)
	// failureReports and warningReports space out the calls of report.
	failureReports, warningReports rate.Sometimes

	// ctx is that of the calls, and ends when the outbox closes. calls counts them.
	ctx    context.Context
	cancel context.CancelFunc
	calls  sync.WaitGroup

	// mu guards the rest. hasRoom is signalled when the usual queue may have room.
	mu      sync.Mutex
	hasRoom sync.Cond

	usual, suspects queue
	// isFilling says that the destination has spans for the next request, between its passes.
	isFilling bool
	// lastNumber is that of the request that was put last, and taken counts those that
	// the destination has taken.
	lastNumber, taken uint64
	// numberAtLastCheck is what lastNumber was at the last call of checkProgress.
	numberAtLastCheck uint64
	// pausedUntil is the end of the pause that the backend has asked for.
	pausedUntil time.Time
	// sizeLimit holds until sizeLimitEnds, after the backend has found a request too large.
	sizeLimit     int
	sizeLimitEnds time.Time
	// probing says that the last call failed and cost its spans, so the next risks only one.
	probing bool
	// lastFailure is the error of the last call that is to be tried again.
	lastFailure error
	// timer calls advance when a pause ends.
	timer   *time.Timer
	watches []*watch
	// closed says that nothing more is sent, counted or acknowledged.
	closed bool
}

// A queue is requests that back off together.
type queue struct {
	waiting, inFlight []*request
	retry             backoff.Backoff
	// successes counts those since the last failure, up to the caller's limit on calls.
	successes int
}

func (q *queue) maxInFlight() int { return 1 + q.successes }

func (q *queue) len() int { return len(q.waiting) + len(q.inFlight) }

// hasUpTo reports whether a request is left that has at most a number, and is worth waiting for.
func (q *queue) hasUpTo(number uint64) bool {
	isOldEnough := func(r *request) bool { return r.number <= number && !r.isHopeless() }
	return slices.ContainsFunc(q.waiting, isOldEnough) || slices.ContainsFunc(q.inFlight, isOldEnough)
}

func newOutbox(caller *caller, reader *ring.Reader, report func(error)) *outbox {
	o := &outbox{
		caller: caller, reader: reader, report: report,
		failureReports: rate.Sometimes{Interval: reportInterval},
		warningReports: rate.Sometimes{Interval: reportInterval},
	}
	o.ctx, o.cancel = context.WithCancel(context.Background())
	o.hasRoom.L = &o.mu
	return o
}

// noteFilling keeps the reader busy until the destination's next request is put.
func (o *outbox) noteFilling() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.isFilling = true
	o.advance()
}

// put takes a request, and waits if there is no room for it.
func (o *outbox) put(r *request) {
	o.mu.Lock()
	defer o.mu.Unlock()
	// One request waits beside those in flight, and the rest of a backlog in the ring.
	for o.usual.len() > o.usual.maxInFlight() && !o.closed {
		o.hasRoom.Wait()
	}
	if o.closed {
		r.free()
		return
	}
	o.isFilling = o.isFilling && r.account.isLeftover
	o.lastNumber++
	r.number = o.lastNumber
	o.usual.waiting = append(o.usual.waiting, r)
	o.advance()
}

// advance follows every change: it ends the watches that are over, and starts the calls
// that are due. The caller holds o.mu.
func (o *outbox) advance() {
	o.reviewWatches()
	o.hasRoom.Broadcast()
	if o.closed {
		return
	}
	o.reader.SetBusy(o.isFilling || o.usual.len()+o.suspects.len() > 0)
	if o.timer != nil {
		o.timer.Stop()
	}
	var pauses []time.Duration
	for _, q := range []*queue{&o.usual, &o.suspects} {
		if pause := max(q.retry.Left(), time.Until(o.pausedUntil)); pause == 0 {
			o.startCalls(q)
		} else if len(q.waiting) > 0 {
			pauses = append(pauses, pause)
		}
	}
	if len(pauses) > 0 {
		o.timer = time.AfterFunc(slices.Min(pauses), func() {
			o.mu.Lock()
			defer o.mu.Unlock()
			o.advance()
		})
	}
}

func (o *outbox) startCalls(q *queue) {
	for len(q.waiting) > 0 && len(q.inFlight) < q.maxInFlight() {
		if len(o.usual.inFlight)+len(o.suspects.inFlight) == o.caller.maxCalls {
			return
		}
		r := o.takeNext(q)
		q.inFlight = append(q.inFlight, r)
		o.calls.Go(func() { o.send(q, r) })
	}
}

// takeNext removes the request that is sent next: the first that has not failed, or else
// the first. It cuts that down to what the destination may be sent now.
func (o *outbox) takeNext(q *queue) *request {
	i := max(slices.IndexFunc(q.waiting, func(r *request) bool { return r.failures == 0 }), 0)
	isLimited := time.Now().Before(o.sizeLimitEnds)
	for {
		r := q.waiting[i]
		switch isList := r.len() > 1; {
		case isList && o.probing:
			q.waiting = slices.Replace(q.waiting, i, i+1, r.split(1)...)
		case isList && isLimited && r.size() > o.sizeLimit:
			q.waiting = slices.Replace(q.waiting, i, i+1, r.splitToward(o.sizeLimit)...)
		default:
			q.waiting = slices.Delete(q.waiting, i, i+1)
			return r
		}
	}
}

// close gives up all requests. The caller holds o.mu.
func (o *outbox) close() {
	o.closed = true
	o.cancel()
	for _, w := range o.watches {
		if o.hasRequestsFor(w) {
			w.end(errStopped)
		}
		w.end(nil)
	}
	o.usual.waiting, o.suspects.waiting = nil, nil
	o.hasRoom.Broadcast()
	if o.timer != nil {
		o.timer.Stop()
	}
}

// shutDown closes the outbox, and stops the target once its calls have returned. It
// waits for that no longer than ctx lets it.
func (o *outbox) shutDown(ctx context.Context) error {
	o.mu.Lock()
	o.close()
	o.mu.Unlock()
	stopped := make(chan error, 1)
	go func() {
		o.calls.Wait()
		stopped <- o.caller.stop(ctx)
	}()
	select {
	case err := <-stopped:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// reportSometimes does not hold the limiter's lock while the handler runs.
func (o *outbox) reportSometimes(limiter *rate.Sometimes, err error) {
	isDue := false
	limiter.Do(func() { isDue = true })
	if isDue {
		o.report(err)
	}
}
