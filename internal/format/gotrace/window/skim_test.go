package window

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
)

// randomEvents returns a batch whose numbers have the lengths that a program reaches only after days.
func randomEvents(random *rand.Rand, goroutines []int64) (data []byte) {
	kinds := []byte{
		evGoStart, evGoBlock, evGoUnblock, evGoSyscallBegin, evGoSyscallEnd, evGoDestroy, evGoCreate, evHeapAlloc,
	}
	for range 300 {
		kind := kinds[random.IntN(len(kinds))]
		data = append(data, kind)
		for i := range numbersIn[kind] {
			number := random.Uint64N(1 << random.IntN(24))
			if i == 1 {
				number = uint64(goroutines[random.IntN(len(goroutines))])
			}
			if i == 3 {
				number %= 300 // That is a stack, with an id of one byte or two.
			}
			data = binary.AppendUvarint(data, number)
		}
	}
	return data
}

func TestSkimmingChangesNoResultWhateverTheLengthsOfNumbers(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		goroutines := make([]int64, 6)
		for i := range goroutines {
			goroutines[i] = 1 + random.Int64N(1<<random.IntN(62))
		}
		g := &generation{nanosATick: 1, syncTime: 1, stackEntries: make([]stackEntry, 300)}
		for i := range g.stackEntries {
			g.stackEntries[i] = stackEntry{isResolved: true, releasesNoLock: true}
			if random.IntN(4) == 0 {
				g.stackEntries[i] = stackEntry{isResolved: true, stack: &inside.Stack{Unlocks: true}}
			}
		}
		data := randomEvents(random, goroutines)
		query := Query{Goroutines: map[int64]bool{goroutines[0]: true}}
		newScanner := func() *scanner {
			s := &scanner{Query: query, Result: new(Result), generation: g, untilTick: math.MaxUint64}
			s.mayBeWanted[goroutines[0]&lowBits] = true
			return s
		}

		got, want := newScanner(), newScanner()
		got.scanThread([]batch{{data: data}})
		for c := (cursor{rest: data}); len(c.rest) > 0; {
			var numbers [maxNumbers]uint64
			kind := byte(c.number())
			for i := range numbersIn[kind] {
				numbers[i] = c.number()
			}
			want.tick += numbers[0]
			want.take(kind, numbers[1], numbers[2], numbers[3], numbers[4])
		}
		if !slices.Equal(got.Events, want.Events) || !slices.Equal(got.Creations, want.Creations) {
			t.Fatalf("seed %d: got %d events, want %d", seed, len(got.Events), len(want.Events))
		}
	}
}
