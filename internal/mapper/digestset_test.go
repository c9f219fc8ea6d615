package mapper

import "testing"

func TestADigestSetKeepsBetweenOneGenerationAndTwo(t *testing.T) {
	const limit = 300
	set := digestSet{limit: limit}
	nth := Digest(0).WithInt
	for i := range int64(2000) {
		if !set.add(nth(i)) || set.add(nth(i)) {
			t.Fatalf("digest %d is not new exactly once", i)
		}
		if !set.has(nth(max(i-limit+1, 0))) || set.has(nth(i-2*limit)) {
			t.Fatalf("after digest %d, one of the last %d is gone, or one twice as old is there", i, limit)
		}
	}
}
