package window

import (
	"cmp"
	"slices"

	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
)

// A Query says what to take from a window.
type Query struct {
	// From and Until are Unix times.
	From, Until int64
	// Goroutines are those whose every step is wanted.
	Goroutines map[int64]bool
}

// A Result is the answer to a query. Its lists are in no order.
type Result struct {
	// Events has the steps of the query's goroutines. Of all others it has the samples, and the
	// wakes that hand on a lock.
	Events []inside.Event
	// Creations has the creation of every goroutine.
	Creations []inside.Event
	// edges are the starts and ends of the collector's ranges.
	edges []edge
}

// Scan goes through the generations that overlap a query's times.
func (w *Window) Scan(q Query) (*Result, error) {
	s := scanner{Query: q, Result: new(Result)}
	for goroutine := range q.Goroutines {
		s.mayBeWanted[goroutine&lowBits] = true
	}
	for i, g := range w.generations {
		if g.end() < q.From || g.start() > q.Until {
			continue
		}
		s.generation, s.wantsStates = g, i == 0 && w.start >= q.From
		s.fromTick, s.untilTick = g.tickOf(q.From), g.tickOf(q.Until)
		for id, batches := range g.threads {
			s.thread, s.running = id, 0
			if !s.scanThread(batches) {
				return nil, errDamaged
			}
		}
		s.scanSamples()
	}
	return s.Result, nil
}

// Sort puts events in the order that a tracker takes.
func Sort(events []inside.Event) {
	slices.SortFunc(events, func(a, b inside.Event) int {
		if a.Time != b.Time {
			return cmp.Compare(a.Time, b.Time)
		}
		return cmp.Compare(a.Kind, b.Kind)
	})
}

type scanner struct {
	Query
	*Result
	*generation
	// wantsStates says that the query begins before the window. Then the states of goroutines at
	// the start of this generation stand for the events that led to them.
	wantsStates bool

	// fromTick and untilTick are the query's times in this generation.
	fromTick, untilTick uint64
	// mayBeWanted spares most goroutines the search in Goroutines, by the low bits of their ids.
	mayBeWanted [lowBits + 1]bool

	thread uint64
	// running is the goroutine on the thread, or zero.
	running int64
	// tick is the time of the event at hand.
	tick uint64
}

// lowBits are those of a number that its first byte has.
const lowBits = 0x7f

// scanThread reports false for damage.
func (s *scanner) scanThread(batches []batch) bool {
	var numbers [maxNumbers]uint64
	for _, b := range batches {
		s.tick = b.tick
		for data := b.data; len(data) > 0; {
			data = s.skim(data)
			kind := data[0]
			size := readNumbers(numbers[:numbersIn[kind]], data[1:])
			if size == 0 {
				return false
			}
			data = data[1+size:]
			s.tick += numbers[0]
			if s.tick > s.untilTick && !s.wantsStates {
				return true
			}
			s.take(kind, numbers[1], numbers[2], numbers[3], numbers[4])
		}
	}
	return true
}

// readNumbers fills a list, and returns how many bytes that took. It returns zero if the data end first.
func readNumbers(numbers []uint64, data []byte) (size int) {
	for i := range numbers {
		var n uint64
		for shift := uint(0); ; shift += 7 {
			if size == len(data) {
				return 0
			}
			b := data[size]
			size++
			n |= uint64(b&0x7f) << (shift & 63)
			if b < 0x80 {
				break
			}
		}
		numbers[i] = n
	}
	return size
}

// take is given an event's numbers after its time. They are in the order of Go's specification.
func (s *scanner) take(kind byte, a, b, c, d uint64) {
	switch kind {
	case evGoStatus:
		s.takeState(int64(a), b, c, 0)
	case evGoStatusStack:
		s.takeState(int64(a), b, c, d)
	case evGoCreate:
		s.create(int64(a), inside.Processor, b)
	case evGoCreateBlocked:
		s.create(int64(a), inside.Unknown, b)
	case evGoCreateSyscall: // A thread of C calls Go.
		s.running = int64(a)
	case evGoStart:
		s.run(int64(a))
	case evGoSyscallEnd:
		s.run(s.running)
	case evGoSyscallBegin:
		s.stop(inside.Syscall, 0, b)
	case evGoSyscallEndBlocked:
		s.wake(s.running, 0, 0)
		s.running = 0
	case evGoStop:
		s.stop(inside.Processor, 0, b)
		s.running = 0
	case evGoBlock:
		s.stop(inside.Unknown, a, b)
		s.running = 0
	case evGoUnblock:
		s.wake(int64(a), s.running, c)
	case evGoSwitch:
		s.stop(inside.Unknown, 0, 0)
		s.switchTo(int64(a))
	case evGoSwitchDestroy:
		s.switchTo(int64(a))
	case evGoDestroy, evGoDestroySyscall:
		if s.wants(s.running) {
			s.add(inside.Event{Kind: inside.Exit, Goroutine: s.running})
		}
		s.running = 0
	default:
		s.takeEdge(kind, a)
	}
}

func (s *scanner) isInTime() bool { return s.tick >= s.fromTick && s.tick <= s.untilTick }

func (s *scanner) now() int64 { return s.timeOf(s.tick) }

func (s *scanner) isQueried(goroutine int64) bool {
	return s.mayBeWanted[goroutine&lowBits] && s.Goroutines[goroutine]
}

func (s *scanner) wants(goroutine int64) bool { return s.isInTime() && s.isQueried(goroutine) }

func (s *scanner) add(e inside.Event) {
	e.Time = s.now()
	s.Events = append(s.Events, e)
}

// takeState is given a goroutine's state at the start of the generation, whenever that is written.
func (s *scanner) takeState(goroutine int64, thread, state, stack uint64) {
	if thread == s.thread && (state == stateRunning || state == stateSyscall) {
		s.running = goroutine
	}
	if !s.wantsStates || !s.isQueried(goroutine) || state == stateRunning {
		return
	}
	e := inside.Event{Time: s.start() - 1, Kind: inside.Stop, Goroutine: goroutine, Earlier: true}
	e.Stack = s.stack(stack)
	switch state {
	case stateRunnable:
		e.Cause = inside.Processor
	case stateSyscall:
		e.Cause = inside.Syscall
	case stateWaiting:
	}
	s.Events = append(s.Events, e)
}

func (s *scanner) create(goroutine int64, cause inside.Cause, stack uint64) {
	if !s.isInTime() {
		return
	}
	e := inside.Event{Time: s.now(), Kind: inside.Create, Goroutine: goroutine, By: s.running, Cause: cause}
	e.Stack = s.stack(stack)
	if len(s.Creations) == cap(s.Creations) { // Append would grow a long list by only a quarter.
		s.Creations = slices.Grow(s.Creations, len(s.Creations))
	}
	s.Creations = append(s.Creations, e)
}

func (s *scanner) run(goroutine int64) {
	s.running = goroutine
	if s.wants(goroutine) {
		s.add(inside.Event{Kind: inside.Run, Goroutine: goroutine})
	}
}

// stop takes the cause from the string with the id reason, unless that is zero.
func (s *scanner) stop(cause inside.Cause, reason, stack uint64) {
	if !s.wants(s.running) {
		return
	}
	if reason != 0 {
		cause = inside.CauseNamed(s.text(reason))
	}
	s.add(inside.Event{Kind: inside.Stop, Goroutine: s.running, Cause: cause, Stack: s.stack(stack)})
}

func (s *scanner) wake(goroutine, by int64, stackID uint64) {
	if !s.isInTime() {
		return
	}
	stack := s.stack(stackID)
	if s.isQueried(goroutine) || stack != nil && stack.Unlocks {
		s.add(inside.Event{Kind: inside.Wake, Goroutine: goroutine, By: by, Stack: stack})
	}
}

// switchTo hands the thread straight to another goroutine, as an iterator of iter.Pull does.
func (s *scanner) switchTo(goroutine int64) {
	s.wake(goroutine, s.running, 0)
	s.run(goroutine)
}

func (s *scanner) scanSamples() {
	for _, data := range s.cpuSamples {
		for c := (cursor{rest: data}); len(c.rest) > 0 && c.number() == evCPUSample; {
			s.tick = c.number()
			c.number() // These are the thread and the processor.
			c.number()
			goroutine, stack := int64(c.number()), c.number()
			if s.isInTime() && goroutine > 0 {
				s.add(inside.Event{Kind: inside.Sample, Goroutine: goroutine, Stack: s.stack(stack)})
			}
		}
	}
}
