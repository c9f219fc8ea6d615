package recent_test

import (
	"testing"

	"github.com/spanmark/spanmark/internal/recent"
)

func TestKeepsBetweenOneAndTwoGenerations(t *testing.T) {
	const limit = 10
	m := recent.Map[int, int]{Limit: limit}
	for i := range 100 {
		m.Put(i, -i)
		for key := max(i-limit+1, 0); key <= i; key++ {
			if value, ok := m.Get(key); !ok || value != -key {
				t.Fatalf("after %d puts, key %d gives %d, %v", i+1, key, value, ok)
			}
		}
		if m.Has(i-2*limit) || m.Len() > 2*limit {
			t.Fatalf("after %d puts it holds %d entries, or one that is too old", i+1, m.Len())
		}
	}
}

func TestTheLastValueOfAKeyWinsAcrossGenerations(t *testing.T) {
	m := recent.Map[string, int]{Limit: 1}
	m.Put("a", 1)
	m.Put("a", 2)
	if value, _ := m.Get("a"); value != 2 {
		t.Errorf("got %d, want 2", value)
	}
}

func TestWithoutALimitNothingIsForgotten(t *testing.T) {
	var s recent.Set[int]
	for i := range 1000 {
		s.Put(i, struct{}{})
	}
	if !s.Has(0) || s.Len() != 1000 {
		t.Errorf("it holds %d of 1000", s.Len())
	}
}
