package mapper

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"go.opentelemetry.io/otel/trace"
)

func TestAnIndexAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var x index
	want := map[spanRef]*record{}
	for i := range 20_000 {
		// The first trace outgrows its list, and the last is often empty.
		nth := random.IntN(3)
		key := spanRef{trace.TraceID{byte(nth)}, trace.SpanID{byte(random.IntN([]int{200, 20, 2}[nth]))}}
		r := want[key]
		if x.named(key) != r || (x.under(key) != nil) != (r != nil) || x.parents != len(want) {
			t.Fatalf("step %d: %v has the record %p and the lanes %v, among %d parents; want %p, among %d", i, key, x.named(key), x.under(key), x.parents, r, len(want))
		}
		if r != nil {
			equal(t, "unnames another with its id", x.unname(&record{ties: r.ties}), false)
			equal(t, "unnames it", x.unname(r), true)
			x.setUnder(key, nil)
			delete(want, key)
		} else {
			want[key] = &record{ties: &ties{self: key}}
			x.name(want[key])
			x.setUnder(key, []*lane{{}})
		}
	}
	for key, r := range want {
		x.unname(r)
		x.setUnder(key, nil)
	}
	equal(t, "families left", len(x.families), 0)
}

func TestRecentDigestsKeepBetweenOneWindowAndTwo(t *testing.T) {
	const window = 300
	set := recentDigests{limit: window}
	for i := range int64(2000) {
		equal(t, "new", set.add(digest(0).withInt(i)), true)
		equal(t, "has the window's oldest", set.has(digest(0).withInt(max(i-window+1, 0))), true)
		equal(t, "has one two windows old", set.has(digest(0).withInt(i-2*window)), false)
	}
}

func TestAnOpenStartKeepsNoMemoryOfItsTraceAlive(t *testing.T) {
	before := liveBytes()
	s := NewStream(StreamOptions{MaxBytes: 4 << 20}, func(*Batch) {})
	for n := range int64(100) {
		now := t0.Add(time.Duration(n) * DefaultWait)
		add := func(m mark, parent int64) {
			m.Trace, m.Parent, m.ID = digest(n).traceID(), digest(parent).spanID(), digest(s.engine.seq+1000).spanID()
			s.Add(m.marker(), now)
		}
		add(begin("job", 0), 0)
		for i := range int64(200) {
			add(begin("step", i).keyed(strconv.FormatInt(i, 10)), 2+i)
			add(finish("step", i).keyed(strconv.FormatInt(i, 10)), 2+i)
		}
		s.Flush(now.Add(DefaultWait))
	}
	s.engine.decided = recent[digest, int64]{} // It has a bound of its own.
	if live, held := liveBytes()-before, s.Stats().Held; held.Markers != 100 || live > 2*held.Bytes {
		t.Errorf("%d bytes are live for %+v", live, held)
	}
}
