package mapper

import (
	"math/rand/v2"
	"testing"
)

func TestASmallMapAgreesWithAMapAsItGrowsAndShrinks(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var got smallMap[int, int]
	want := map[int]int{}
	for step := 1; step < 20_000; step++ {
		key := random.IntN(4 * maxListed)
		if isGrowing := step/2000%2 == 0; isGrowing && random.IntN(4) > 0 {
			got.put(key, step)
			want[key] = step
		} else {
			got.remove(key)
			delete(want, key)
		}
		other := random.IntN(4 * maxListed)
		if got.get(key) != want[key] || got.get(other) != want[other] || got.isEmpty() != (len(want) == 0) {
			t.Fatalf("step %d: got %+v, want %v", step, got, want)
		}
	}
}
