// Package goruntime puts Go's garbage collector beside a recorder's spans.
//
//	defer goruntime.Start(rec).Stop()
//
// It records the heap, the collector's work and the goroutines as counters, which
// a profile draws as tracks. And it has the runtime keep the last seconds of its
// execution trace. At each snapshot, the stop-the-world pauses and mark assists
// in that trace become intervals, under the spans that lost time to them and on
// tracks of their own.
//
// That works beside [trace.Start]. But a process has only one
// [trace.FlightRecorder], so a program with its own must use [WithFlightRecorder].
package goruntime

import (
	"fmt"
	"runtime/trace"
	"sync"
	"time"

	"go.opentelemetry.io/otel"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/recorder/snapshothook"
)

// An Option configures a [Monitor].
type Option func(*config)

type config struct {
	period       time.Duration
	window       trace.FlightRecorderConfig
	maxIntervals int
	shared       *trace.FlightRecorder
	countersOnly bool
}

// WithPeriod sets the time between readings of the counters. The default is 250 ms.
// With zero, none is read.
func WithPeriod(d time.Duration) Option { return func(c *config) { c.period = d } }

// WithWindow sets how much of the execution trace is kept, and so how far back a
// snapshot has pauses and assists. The runtime's default is 10 s, within 10 MiB.
func WithWindow(window trace.FlightRecorderConfig) Option {
	return func(c *config) { c.window = window }
}

// WithMaxIntervals bounds the intervals that one snapshot adds to the buffer,
// where they take the place of older spans. The shortest are left out, and a
// marker counts them. The default is 10,000.
func WithMaxIntervals(n int) Option { return func(c *config) { c.maxIntervals = max(n, 0) } }

// WithFlightRecorder reads the program's own flight recorder, which the program
// starts before [Start] and stops after [Monitor.Stop].
func WithFlightRecorder(fr *trace.FlightRecorder) Option { return func(c *config) { c.shared = fr } }

// WithoutExecutionTrace records only the counters, which cost next to nothing.
func WithoutExecutionTrace() Option { return func(c *config) { c.countersOnly = true } }

// A Monitor records what the runtime does, until it is stopped.
type Monitor struct {
	err  error
	once sync.Once
	// stops undoes what Start did.
	stops []func()
}

// Start begins to record to r. If the execution trace cannot be had, it says why
// through [otel.Handle] and [Monitor.Err], and records the counters alone.
func Start(r *bridge.Recorder, options ...Option) *Monitor {
	c := config{period: 250 * time.Millisecond, maxIntervals: 10_000}
	for _, option := range options {
		option(&c)
	}
	m := new(Monitor)
	if r == nil {
		return m
	}
	if c.period > 0 {
		m.startCounters(r, c.period)
	}
	if !c.countersOnly {
		if m.err = m.startTrace(r, c); m.err != nil {
			otel.Handle(m.err)
		}
	}
	return m
}

func (m *Monitor) startCounters(r *bridge.Recorder, period time.Duration) {
	c := newCounters(r)
	stop := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		for tick := time.Tick(period); ; {
			select {
			case <-tick:
				c.record()
			case <-stop:
				return
			}
		}
	})
	unhook := snapshothook.Of(r.TracerProvider()).Add(func(func() []snapshothook.Span) { c.record() })
	m.stops = append(m.stops, unhook, func() { close(stop) }, running.Wait)
}

func (m *Monitor) startTrace(r *bridge.Recorder, c config) error {
	s := &source{recorder: r, flight: c.shared, maxIntervals: c.maxIntervals}
	if c.shared == nil {
		s.flight = trace.NewFlightRecorder(c.window)
		if err := s.flight.Start(); err != nil {
			return fmt.Errorf("spanmark: snapshots will have no pauses or assists: %w; "+
				"a process has one flight recorder, which goruntime.WithFlightRecorder shares", err)
		}
	}
	m.stops = append(m.stops, snapshothook.Of(r.TracerProvider()).Add(s.record))
	if c.shared == nil {
		m.stops = append(m.stops, s.flight.Stop)
	}
	return nil
}

// Err returns why snapshots have no pauses or assists, or nil.
func (m *Monitor) Err() error { return m.err }

// Stop ends the recording, and frees the flight recorder. Pauses and assists since
// the last snapshot are not recorded. Later calls do nothing.
func (m *Monitor) Stop() {
	m.once.Do(func() {
		for _, stop := range m.stops {
			stop()
		}
	})
}
