package export

import (
	"fmt"
	"slices"
	"time"

	"github.com/spanmark/spanmark/internal/otlp/upload"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

const (
	// suspectAfter is the number of failures that make a request a suspect.
	suspectAfter = 3
	// maxSuspectBytes bounds the suspects. Past it, requests stay in the usual queue.
	maxSuspectBytes = upload.MaxCalls * maxRequestBytes
	// sizeLimitLasts is how long requests stay small after one was too large.
	sizeLimitLasts = 5 * time.Minute
)

// send makes one call, and acts on its answer.
func (o *outbox) send(q *queue, r *request) {
	answer, err := o.caller.call(o.ctx, r)
	if answer == (upload.Answer{Verdict: upload.Taken}) && err != nil { // It is only a warning.
		// The handler may call Shutdown, which waits for this goroutine.
		go o.reportSometimes(&o.warningReports, err)
		err = nil
	}

	o.mu.Lock()
	q.inFlight = slices.DeleteFunc(q.inFlight, func(other *request) bool { return other == r })
	if o.closed {
		o.mu.Unlock()
		return
	}
	isWatched := len(o.watches) > 0
	news := o.actOn(answer, err, q, r)
	o.advance()
	o.mu.Unlock()

	if news != nil && !isWatched {
		go o.reportSometimes(&o.failureReports, news)
	}
}

// actOn decides the fate of a request, and returns the failure to report, if any.
func (o *outbox) actOn(answer upload.Answer, err error, q *queue, r *request) error {
	if end := time.Now().Add(answer.Pause); end.After(o.pausedUntil) {
		o.pausedUntil = end
	}
	isTooLarge := answer.Verdict == upload.TooLarge && r.len() > 1
	if isTooLarge {
		o.limitSize(r.size() / 2)
	}
	switch {
	case isTooLarge && o.caller.mayRepeat():
		q.waiting = append(r.halves(), q.waiting...)
		return nil
	case answer.Verdict == upload.TryAgain && o.caller.mayRepeat():
		o.tryAgain(q, r, err)
		return fmt.Errorf("%w; will try again", err)
	case answer.Verdict == upload.Taken:
		o.taken++
		o.settle(q, r, rejectedOf(r, uint64(answer.Rejected)), err)
	case answer.Verdict == upload.Refused || answer.Verdict == upload.TooLarge && !isTooLarge:
		o.settle(q, r, r.counts, err)
	default:
		o.fail(q, r, err)
	}
	return err
}

func (o *outbox) limitSize(size int) {
	now := time.Now()
	if now.After(o.sizeLimitEnds) || size < o.sizeLimit {
		o.sizeLimit = size
	}
	o.sizeLimitEnds = now.Add(sizeLimitLasts)
}

// rejectedOf returns what to count for spans that a backend rejected. It does not say
// which, so spans are counted first.
func rejectedOf(r *request, spans uint64) ring.Counts {
	rejected := ring.Counts{Spans: min(spans, r.counts.Spans)}
	rejected.Markers = min(spans-rejected.Spans, r.counts.Markers)
	return rejected
}

// settle ends a request that the destination has answered for good.
func (o *outbox) settle(q *queue, r *request, refused ring.Counts, err error) {
	r.account.acknowledge(r, refused)
	r.account.exported.Add(r.counts.Minus(refused))
	r.account.failed.Add(refused)
	o.probing = false
	q.retry.Note(nil)
	q.successes = min(q.successes+1, o.caller.maxCalls-1)
	for _, w := range o.watches {
		w.noteSettled(r, err)
	}
	r.free()
}

// fail ends a request that must not be repeated. It is not acknowledged, so a mapped file
// still owes it.
func (o *outbox) fail(q *queue, r *request, err error) {
	r.account.abandon(r, &r.account.failed)
	q.backOff(err)
	for _, w := range o.watches {
		w.noteFailed(err, o.probing, r.account.isLeftover)
	}
	o.probing, o.lastFailure = true, err
	r.free()
}

// backOff pauses the queue, once for all the calls that fail together.
func (q *queue) backOff(err error) {
	q.successes = 0
	if q.retry.Left() == 0 {
		q.retry.Note(err)
	}
}

// tryAgain puts a request back, behind the others.
func (o *outbox) tryAgain(q *queue, r *request, err error) {
	q.backOff(err)
	o.lastFailure = err
	for _, w := range o.watches {
		w.noteRetry(r, err)
	}
	r.failures++
	if o.taken > r.takenBefore {
		r.overtakings++
	}
	r.takenBefore = o.taken
	switch {
	case q == &o.usual && (r.failures < suspectAfter || o.suspectBytes() > maxSuspectBytes):
		o.usual.waiting = append(o.usual.waiting, r)
	case r.account.isForfeit(r):
		r.account.abandon(r, &r.account.overwritten)
		for _, w := range o.watches {
			w.noteSettled(r, err)
		}
		r.free()
	case r.len() > 1: // The fault may lie with some of these spans.
		o.suspects.waiting = append(o.suspects.waiting, r.halves()...)
	default:
		o.suspects.waiting = append(o.suspects.waiting, r.compact())
	}
}

// isHopeless reports whether a request is one span that the backend keeps failing while it
// takes others. It is still tried, but no flush waits for it.
func (r *request) isHopeless() bool { return r.len() == 1 && r.failures >= 8 && r.overtakings >= 3 }

func (o *outbox) suspectBytes() (size int) {
	for _, r := range o.suspects.waiting {
		size += r.size()
	}
	return size
}
