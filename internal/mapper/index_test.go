package mapper

import (
	"math/rand/v2"
	"testing"

	"go.opentelemetry.io/otel/trace"
)

func TestASpanIndexAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var index spanIndex[int]
	want := map[spanRef]int{}
	for i := 1; i < 20_000; i++ {
		// The first trace outgrows its list, and the last is often empty.
		nth := random.IntN(3)
		key := spanRef{trace.TraceID{byte(nth)}, trace.SpanID{byte(random.IntN([]int{200, 20, 2}[nth]))}}
		if got := index.get(key); got != want[key] {
			t.Fatalf("step %d: got %d, want %d", i, got, want[key])
		}
		if want[key] = i * random.IntN(2); want[key] > 0 {
			index.put(key, i)
		} else {
			index.remove(key)
		}
	}
	for key := range want {
		index.remove(key)
	}
	equal(t, "empty", index.empty(), true)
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
