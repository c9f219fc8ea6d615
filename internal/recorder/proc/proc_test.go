package proc

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
)

func TestGoroutineIsTheIDInItsTraceback(t *testing.T) {
	var wg sync.WaitGroup
	for range 50 {
		wg.Go(func() {
			want := fmt.Sprintf("goroutine %d ", Goroutine())
			if stack := string(debug.Stack()); !strings.HasPrefix(stack, want) {
				t.Errorf("traceback begins %.20q, want %q", stack, want)
			}
		})
	}
	wg.Wait()
}

func TestPinGivesSoleUseOfItsIndex(t *testing.T) {
	const goroutines, rounds = 8, 20000
	var counts [Shards]int
	var wg sync.WaitGroup
	for range goroutines {
		wg.Go(func() {
			for range rounds {
				p := Pin()
				counts[p]++
				Unpin(p)
			}
		})
	}
	wg.Wait()
	total := 0
	for _, n := range counts {
		total += n
	}
	if total != goroutines*rounds {
		t.Errorf("counted %d, want %d", total, goroutines*rounds)
	}
}

func TestPoolHandsOutEachValueOnce(t *testing.T) {
	var pool Pool[int]
	for i := range 100 {
		pool.Put(&i)
	}
	seen := map[int]bool{}
	for item := pool.Get(); item != nil; item = pool.Get() {
		if seen[*item] {
			t.Fatalf("got %d twice", *item)
		}
		seen[*item] = true
	}
}

func TestValuesThatOverflowAPsShelfOutlastCollections(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	const values = 50
	var pool Pool[int]
	for i := range values {
		pool.Put(&i)
	}
	runtime.GC()
	runtime.GC()
	for i := range values {
		if pool.Get() == nil {
			t.Fatalf("%d of %d values are left", i, values)
		}
	}
}

func BenchmarkGoroutine(b *testing.B) {
	for b.Loop() {
		Goroutine()
	}
}

func BenchmarkPin(b *testing.B) {
	for b.Loop() {
		Unpin(Pin())
	}
}
