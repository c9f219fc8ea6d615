package jfr

import (
	"cmp"
	"slices"
	"time"
)

// This file works out how many threads were busy when the JVM could not sample them all.
//
// In each period the JVM takes a round of samples, in quick succession. It goes through the threads in the
// order of their making, and on from there in the next round. So while its rounds are full, one sweep
// through all threads has a sample of each busy one.

const (
	// samplesPerRound is how many threads the JVM samples in one period, at most.
	samplesPerRound = 5
	// notKnown stands for a number of busy threads.
	notKnown = 0
)

// A turn is a sample's time, its thread, and its offset in the file.
type turn struct {
	at, thread int64
	offset     int
}

func (l *lesson) learnTurn(e *event) { l.turns = append(l.turns, turn{e.Start, e.Thread.ID, e.offset}) }

// countBusyThreads follows the sorting of the periods.
func (vm *jvm) countBusyThreads() {
	slices.SortStableFunc(vm.turns, func(a, b turn) int { return cmp.Compare(a.at, b.at) })
	vm.busyThreads = map[int]int{}
	for rest := vm.turns; len(rest) > 0; {
		inRow, inLastRound := vm.countInFullRounds(rest)
		vm.noteBusyThreads(rest[:inRow])
		rest = rest[inRow+inLastRound:]
	}
	vm.turns = nil
}

// noteBusyThreads takes the turns of a row of full rounds.
func (vm *jvm) noteBusyThreads(turns []turn) {
	// Threads need not have ids in the order of their making, and sweeps then seem shorter than they are.
	atLeast := shortestReturn(turns)
	sweeps := sweepsOf(turns)
	for i, sweep := range sweeps {
		busy := atLeast
		if len(sweeps) >= enoughSweeps {
			busy = max(busy, lengthNear(sweeps, i))
		}
		if busy < samplesPerRound {
			busy = notKnown
		}
		for _, t := range sweep {
			vm.busyThreads[t.offset] = busy
		}
	}
}

// countInFullRounds counts the first turns that are in a row of full rounds. If a round that was
// not full ends the row, it also counts the turns of that.
func (vm *jvm) countInFullRounds(turns []turn) (inRow, inLastRound int) {
	for inRow < len(turns) {
		start := turns[inRow].at
		period := vm.periodAt(start)
		inRound := 1
		for inRow+inRound < len(turns) && time.Duration(turns[inRow+inRound].at-start) <= period/2 {
			inRound++
		}
		if inRound < samplesPerRound {
			return inRow, inRound
		}
		inRow += inRound
		if inRow < len(turns) && time.Duration(turns[inRow].at-start) > 2*period { // A round was empty.
			break
		}
	}
	return inRow, 0
}

// sweepsOf splits turns wherever the JVM began again with the oldest threads.
func sweepsOf(turns []turn) (sweeps [][]turn) {
	start := 0
	for i := 1; i <= len(turns); i++ {
		if i == len(turns) || turns[i].thread <= turns[i-1].thread {
			sweeps = append(sweeps, turns[start:i])
			start = i
		}
	}
	return sweeps
}

// enoughSweeps is two whole ones, between a first and a last that may be only parts.
const enoughSweeps = 4

// lengthNear returns the length of the shorter of two whole sweeps, at or next to an index. One sweep
// alone can be long because new threads keep coming.
func lengthNear(sweeps [][]turn, index int) int {
	first := min(max(index, 1), len(sweeps)-3)
	return min(len(sweeps[first]), len(sweeps[first+1]))
}

// shortestReturn returns the fewest turns after which a thread had another. That is notKnown
// unless as many threads returned as a round has, since the others may have been short-lived.
func shortestReturn(turns []turn) int {
	lastTurn, hasReturned := map[int64]int{}, map[int64]bool{}
	shortest := len(turns)
	for i, t := range turns {
		if last, isKnown := lastTurn[t.thread]; isKnown {
			hasReturned[t.thread] = true
			shortest = min(shortest, i-last)
		}
		lastTurn[t.thread] = i
	}
	if len(hasReturned) < samplesPerRound {
		return notKnown
	}
	return shortest
}
