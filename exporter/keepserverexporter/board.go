package keepserverexporter

import (
	"crypto/rand"
	"math"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/collector/noticelog"
	"github.com/spanmark/spanmark/internal/recorder/keep"
)

// batchDelay is how long after a new notice the waiting polls are woken. The notices that
// come meanwhile share its answers.
const batchDelay = 50 * time.Millisecond

// A board has the notices of the last minutes, numbered in the order in which they came.
// Its methods may be called concurrently.
type board struct {
	retention  time.Duration
	maxNotices int
	// run begins each cursor, and tells it from those of other servers and of earlier runs.
	run string

	mu sync.Mutex
	// notices is only appended to and cut at the front. So a page can be a slice of it, and
	// be read without the lock. expiries has the Unix time in nanoseconds at which each goes.
	notices  []keep.Notice
	expiries []int64
	// first is the number of notices[0].
	first uint64
	held  map[trace.TraceID]struct{}
	// news is closed, and replaced, batchDelay after a notice has come.
	news      chan struct{}
	isNewsDue bool
	lastAdded time.Time
}

func newBoard(retention time.Duration, maxNotices int) *board {
	return &board{
		retention: retention, maxNotices: maxNotices, run: rand.Text()[:12] + "-",
		held: map[trace.TraceID]struct{}{}, news: make(chan struct{}),
	}
}

// An addition says what became of the entries that were given to [board.add].
type addition struct {
	added           []noticelog.Entry
	repeats, tooOld int
	// evicted counts the notices that made room.
	evicted int
}

func (b *board) add(entries []noticelog.Entry) (result addition) {
	now := time.Now()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.expire(now)
	for _, e := range entries {
		if e.Made.After(now) { // Another Collector's clock is ahead.
			e.Made = now
		}
		if now.Sub(e.Made) >= b.retention {
			result.tooOld++
			continue
		}
		if _, isHeld := b.held[e.TraceID]; isHeld {
			result.repeats++
			continue
		}
		if len(b.notices) == b.maxNotices {
			b.dropOldest()
			result.evicted++
		}
		b.notices = append(b.notices, e.Notice)
		b.expiries = append(b.expiries, e.Made.Add(b.retention).UnixNano())
		b.held[e.TraceID] = struct{}{}
		result.added = append(result.added, e)
	}
	if len(result.added) > 0 {
		b.lastAdded = now
		if !b.isNewsDue {
			b.isNewsDue = true
			time.AfterFunc(batchDelay, b.wakePolls)
		}
	}
	return result
}

func (b *board) wakePolls() {
	b.mu.Lock()
	defer b.mu.Unlock()
	close(b.news)
	b.news, b.isNewsDue = make(chan struct{}), false
}

// expire goes by the order of arrival, so a notice that came late waits for those before it.
// The caller holds the lock.
func (b *board) expire(now time.Time) {
	for len(b.expiries) > 0 && b.expiries[0] <= now.UnixNano() {
		b.dropOldest()
	}
}

func (b *board) dropOldest() {
	delete(b.held, b.notices[0].TraceID)
	b.notices, b.expiries = b.notices[1:], b.expiries[1:]
	b.first++
}

// read returns the page after a cursor. If the cursor is this run's and nothing follows it,
// news is a channel that is closed once there is more. Otherwise it is nil.
func (b *board) read(cursor string) (page keep.Page, news <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.expire(time.Now())
	end := b.first + uint64(len(b.notices))
	from, isOwn := b.parseCursor(cursor)
	switch {
	case !isOwn || from > end:
		from = b.first
	case from == end:
		news = b.news
	case from < b.first:
		page.Missed = uint32(min(b.first-from, math.MaxUint32))
		from = b.first
	}
	to := min(end, from+keep.MaxNotices)
	page.Notices = b.notices[from-b.first : to-b.first]
	page.Cursor = b.run + strconv.FormatUint(to, 10)
	return page, news
}

// parseCursor returns the number of the next notice that a client is to get.
func (b *board) parseCursor(cursor string) (next uint64, isOwn bool) {
	digits, hasRun := strings.CutPrefix(cursor, b.run)
	next, err := strconv.ParseUint(digits, 10, 64)
	return next, hasRun && err == nil
}

// size returns how many notices the board has.
func (b *board) size() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.notices)
}

// quietFor returns how long it has been since a notice was added.
func (b *board) quietFor() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	return time.Since(b.lastAdded)
}
