package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
)

const (
	patienceWithoutDeadline = 10 * time.Second
	patienceWithDeadline    = 30 * time.Second
)

// PatienceOf returns how long a flush or a shutdown with the program's context lets retries
// go on while nothing that it waits for gets through.
func PatienceOf(ctx context.Context) time.Duration {
	if _, hasDeadline := ctx.Deadline(); hasDeadline {
		return patienceWithDeadline
	}
	return patienceWithoutDeadline
}

// A watch follows an outbox for a flush or a shutdown. It is over when the requests
// that it waits for have their fate, or when it gives up. The outbox's lock guards it.
type watch struct {
	// over is closed when the watch is over.
	over   chan struct{}
	isOver bool
	// gaveUp says that it ended with requests left.
	gaveUp bool
	// err has the first loss, and why the watch gave up.
	err error

	// upTo is the number of the last request to wait for. It is notAllPut at first.
	upTo uint64
	// isFinal says that the watch is a shutdown's, and closes the outbox if it gives up.
	isFinal  bool
	patience time.Duration
	// progressAt is when the watch began, or one of its requests last got its fate.
	progressAt time.Time
	// limit is the latest end of a backend's pause that is worth waiting for.
	limit time.Time
}

const notAllPut = math.MaxUint64

// watch begins a watch, and cuts short the outbox's own backoff, though not a backend's pause.
func (o *outbox) watch(ctx context.Context, patience time.Duration, isFinal bool) *watch {
	now := time.Now()
	w := &watch{
		over: make(chan struct{}), upTo: notAllPut, isFinal: isFinal,
		patience: patience, progressAt: now, limit: now.Add(patienceWithDeadline),
	}
	if deadline, hasDeadline := ctx.Deadline(); hasDeadline {
		w.limit = deadline
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.watches = append(o.watches, w)
	if o.closed {
		w.end(nil)
	}
	o.usual.retry.Note(nil)
	o.suspects.retry.Note(nil)
	o.advance()
	return w
}

// noteAllPut says that the watch waits for no request that is put from now on.
func (o *outbox) noteAllPut(w *watch) {
	o.mu.Lock()
	defer o.mu.Unlock()
	w.upTo = o.lastNumber
	o.advance()
}

// endWatch returns the watch's error. If it is not over, that is for the given cause.
func (o *outbox) endWatch(w *watch, cause error) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.hasRequestsFor(w) {
		cause = errors.Join(cause, o.lastFailure)
	}
	w.end(cause)
	o.watches = slices.DeleteFunc(o.watches, func(other *watch) bool { return other == w })
	return w.err
}

func (o *outbox) hasRequestsFor(w *watch) bool {
	return o.usual.hasUpTo(w.upTo) || o.suspects.hasUpTo(w.upTo)
}

func (o *outbox) hasHopeless() bool {
	q, isHopeless := &o.suspects, (*request).isHopeless
	return slices.ContainsFunc(q.waiting, isHopeless) || slices.ContainsFunc(q.inFlight, isHopeless)
}

// reviewWatches ends the watches that are over. The caller holds o.mu.
func (o *outbox) reviewWatches() {
	for _, w := range o.watches {
		switch isWaiting := o.hasRequestsFor(w); {
		case !isWaiting && w.upTo != notAllPut && o.hasHopeless():
			w.end(o.lastFailure)
		case !isWaiting && w.upTo != notAllPut:
			w.end(nil)
		case isWaiting && o.pausedUntil.After(w.limit) && o.pausedUntil.After(time.Now()):
			pause := time.Until(o.pausedUntil).Round(time.Second)
			w.end(fmt.Errorf("%w; the backend asks for a pause of another %v", o.lastFailure, pause))
		}
		if w.isFinal && w.gaveUp && !o.closed {
			o.close()
		}
	}
}

// end ends the watch, unless it is over. A cause that is not nil is why it gives up.
func (w *watch) end(cause error) {
	if w.isOver {
		return
	}
	w.isOver, w.gaveUp = true, cause != nil
	if !errors.Is(w.err, cause) {
		w.err = errors.Join(w.err, cause)
	}
	close(w.over)
}

// noteSettled is told of a request's fate, with an error if that is a loss.
func (w *watch) noteSettled(r *request, err error) {
	if r.number <= w.upTo && !w.isOver {
		w.progressAt = time.Now()
		w.err = cmp.Or(w.err, err)
	}
}

// noteFailed is told of a failure that no retry can cure. A shutdown stops at the first of
// this run's spans. Otherwise the watch ends when the probe after it fails too.
func (w *watch) noteFailed(err error, wasProbe, isLeftover bool) {
	if w.isFinal && !isLeftover || wasProbe || time.Since(w.progressAt) >= w.patience {
		w.end(err)
	} else if !w.isOver {
		w.err = cmp.Or(w.err, err)
	}
}

// noteRetry is told of a failure that is to be tried again.
func (w *watch) noteRetry(r *request, err error) {
	if r.number <= w.upTo && time.Since(w.progressAt) >= w.patience {
		w.end(err)
	}
}
