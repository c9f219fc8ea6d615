package clock

import (
	"math/rand/v2"
	"testing"
	"time"
)

// A machine simulates a counter and the system's clocks.
type machine struct {
	clock
	random       *rand.Rand
	now          Reading
	counter      float64
	ticksPerNano float64
	samples      int
}

func newMachine() *machine {
	m := &machine{random: rand.New(rand.NewPCG(1, 2)), now: Reading{1, 1.8e18}, counter: 1e12, ticksPerNano: 2.445}
	m.sample = func() sample {
		m.samples++
		return sample{
			ticks:   uint64(m.counter) + m.random.Uint64N(200),
			Reading: Reading{m.now.Monotonic, m.now.Epoch + m.random.Int64N(100)},
		}
	}
	return m
}

func (m *machine) after(d time.Duration) Reading {
	m.now.Monotonic += int64(d)
	m.counter += float64(d) * m.ticksPerNano
	if r, ok := m.at(uint64(m.counter)); ok {
		return r
	}
	return m.advance()
}

// run reads the clock at random moments, and checks each reading.
func (m *machine) run(t *testing.T, total, longestGap time.Duration) (reads int) {
	t.Helper()
	var last int64
	for end := m.now.Monotonic + int64(total); m.now.Monotonic < end; reads++ {
		r := m.after(time.Duration(200 + m.random.Int64N(int64(longestGap))))
		if off := time.Duration(r.Unix() - m.now.Unix()); off.Abs() > 50*time.Microsecond {
			t.Fatalf("%v off the wall clock after %v", off, time.Duration(m.now.Monotonic))
		}
		if r.Monotonic < last {
			t.Fatalf("went back by %d ns", last-r.Monotonic)
		}
		last = r.Monotonic
	}
	return reads
}

func TestStaysWithTheWallClockForHoursWhileNTPSlews(t *testing.T) {
	m := newMachine()
	m.run(t, time.Second, 20*time.Microsecond)
	for range 6 * 60 {
		m.ticksPerNano = 2.445 * (1 + (m.random.Float64()-0.5)*500e-6)
		m.run(t, time.Minute, 40*time.Millisecond)
	}
	m.run(t, 100*time.Hour, time.Hour)
}

func TestAsksTheSystemOnceASegment(t *testing.T) {
	m := newMachine()
	m.run(t, time.Second, 20*time.Microsecond)
	m.samples = 0
	if reads := m.run(t, time.Second, 20*time.Microsecond); m.samples > 21 {
		t.Errorf("%d samples for %d reads in a second, want about 20", m.samples, reads)
	}
}

func TestAStepMovesTheEpochAndNoDuration(t *testing.T) {
	m := newMachine()
	m.run(t, time.Second, time.Millisecond)
	before := m.after(0)
	m.now.Epoch -= int64(time.Hour)
	after := m.after(time.Second)
	if d := time.Duration(after.Monotonic - before.Monotonic); (d - time.Second).Abs() > 10*time.Microsecond {
		t.Errorf("a second lasted %v", d)
	}
	m.run(t, time.Second, time.Millisecond)
}

func TestSurvivesACounterThatJumps(t *testing.T) {
	for _, jump := range []float64{1e13, -9e11} {
		m := newMachine()
		m.run(t, time.Second, time.Millisecond)
		m.counter += jump
		m.run(t, time.Second, time.Millisecond)
	}
}

func TestAgreesWithPackageTime(t *testing.T) {
	const slack = int64(50 * time.Microsecond)
	for start := time.Now(); time.Since(start) < 200*time.Millisecond; {
		before, now, after := time.Now().UnixNano(), Now().Unix(), time.Now().UnixNano()
		if now < before-slack || now > after+slack {
			t.Fatalf("read %d between %d and %d", now, before, after)
		}
	}
}

func BenchmarkNow(b *testing.B) {
	for b.Loop() {
		Now()
	}
}

func BenchmarkTimeSince(b *testing.B) {
	for b.Loop() {
		_ = time.Since(origin)
	}
}

func TestACoarseClockKeepsTheOrderOfItsReadings(t *testing.T) {
	var r ratchet
	for _, c := range [][2]int64{
		{100, 100}, {100, 101}, {100, 102}, {101, 103}, {200, 200}, {200, 201}, {-1e15, -1e15}, {-1e15, -1e15 + 1},
	} {
		if got := r.past(c[0]); got != c[1] {
			t.Errorf("at %d it gave %d, want %d", c[0], got, c[1])
		}
	}
}

func TestNoReadingRepeatsTheLast(t *testing.T) {
	last := Now()
	for range 100_000 {
		r := Now()
		if r.Monotonic == last.Monotonic {
			t.Fatalf("read %d twice", r.Monotonic)
		}
		last = r
	}
}
