package goruntime

import (
	"cmp"
	"slices"

	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/internal/format/gotrace/window"
	"github.com/spanmark/spanmark/internal/recorder/record"
)

// A goroutine that ends a wait may count for a span that started it before the reading's events begin.
// To find that out takes a scan of the whole window, so this file makes one only where nothing else tells.

// rememberedWakers bounds source.oldWakers.
const rememberedWakers = 4 << 10

// addEarlierCreations reads the window anew if it has to, into the memory of the last copy.
func (r *reading) addEarlierCreations(wakes []inside.Event, queried map[int64]bool, result *window.Result) error {
	if r.from <= r.windowStart {
		return nil
	}
	unknown := r.unknownOrigins(wakes, result.Creations, queried)
	if len(unknown) == 0 {
		return nil
	}
	w, err := r.copier.Read(r.flight, 0)
	if err != nil {
		return err
	}
	earlier, err := w.Scan(window.Query{Until: r.from})
	if err != nil {
		return err
	}
	for _, e := range earlier.Creations {
		delete(unknown, e.Goroutine)
		if !queried[e.Goroutine] {
			result.Creations = append(result.Creations, e)
		}
	}
	for goroutine := range unknown { // So a pool's worker causes only one scan.
		r.oldWakers.Put(goroutine, struct{}{})
	}
	return nil
}

// A moment is a goroutine at a Unix time.
type moment struct{ goroutine, time int64 }

// unknownOrigins follows each waker back through its creators. It returns the goroutines at which that
// comes to the start of the reading before it comes to a span.
func (r *reading) unknownOrigins(wakes, creations []inside.Event, queried map[int64]bool) map[int64]bool {
	if !slices.ContainsFunc(wakes, func(e inside.Event) bool { return e.By != 0 }) { // A timer has no origin.
		return nil
	}
	createdAt := make(map[int64]moment, len(creations))
	for _, e := range creations {
		createdAt[e.Goroutine] = moment{e.By, e.Time}
	}
	// lines has each waker and its creators. Past the last that is known, createdAt gives the zero moment.
	var lines []moment
	isSeen := map[moment]bool{{}: true}
	for _, e := range wakes {
		for m := (moment{e.By, e.Time}); !isSeen[m]; m = createdAt[m.goroutine] {
			lines, isSeen[m] = append(lines, m), true
		}
	}
	isSettled := r.areInSpans(lines)

	unknown := map[int64]bool{}
	for _, e := range wakes {
		m := moment{e.By, e.Time}
		for m.goroutine != 0 && !queried[m.goroutine] && !isSettled[m] {
			isSettled[m] = true
			creation, isKnown := createdAt[m.goroutine]
			if !isKnown && !r.oldWakers.Has(m.goroutine) {
				unknown[m.goroutine] = true
			}
			m = creation
		}
	}
	return unknown
}

// areInSpans returns those of some moments at which the goroutine had a span of its own open.
func (r *reading) areInSpans(moments []moment) map[moment]bool {
	times := map[int64][]int64{}
	for _, m := range moments {
		times[m.goroutine] = append(times[m.goroutine], m.time)
	}
	for _, own := range times {
		slices.Sort(own)
	}
	isInSpan := map[moment]bool{}
	r.host.VisitSpans(r.from, func(s record.Span) {
		own := times[s.Goroutine()]
		first, _ := slices.BinarySearch(own, s.Start())
		for _, time := range own[first:] {
			if time > cmp.Or(s.End(), never) {
				break
			}
			isInSpan[moment{s.Goroutine(), time}] = true
		}
	})
	return isInSpan
}
