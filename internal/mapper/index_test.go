package mapper

import (
	"math/rand/v2"
	"testing"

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
