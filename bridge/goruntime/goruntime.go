// Package goruntime says what happened inside a recorder's spans: what their goroutines waited
// for and who ended each wait, which code ran, and what the garbage collector took.
//
//	defer goruntime.Start(rec).Stop()
//
// It has the runtime keep the last seconds of its execution trace, and reads that only when it
// matters: for a snapshot, a hang, and a trace that flight mode finds slow or failed. Waits,
// pauses and assists become child spans, and CPU samples events. It also records the heap, the
// collector's work and the goroutines as counters, which a profile draws as tracks.
//
// The execution trace works beside [trace.Start]. But a process has only one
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
	cpuSamples   bool
}

// WithPeriod sets the time between readings of the counters. The default is 250 ms.
// With zero, none is read.
func WithPeriod(d time.Duration) Option { return func(c *config) { c.period = d } }

// WithWindow sets how much of the execution trace is kept, and so how far back
// spans can be explained. The runtime's default is 10 s, within 10 MiB.
func WithWindow(window trace.FlightRecorderConfig) Option {
	return func(c *config) { c.window = window }
}

const defaultMaxIntervals = 100_000

// WithMaxIntervals bounds the markers that one reading of the trace yields, for a snapshot or for the
// traces that were slow or kept. The shortest are left out, and a marker counts them. The default is
// 100,000. A trace that is then slow or kept still gets its own, while the window has them. As many are
// held for spans that are still open.
func WithMaxIntervals(n int) Option { return func(c *config) { c.maxIntervals = max(n, 0) } }

// WithFlightRecorder reads the program's own flight recorder, which the program
// starts before [Start] and stops after [Monitor.Stop].
func WithFlightRecorder(fr *trace.FlightRecorder) Option { return func(c *config) { c.shared = fr } }

// WithoutExecutionTrace records only the counters, which cost next to nothing.
func WithoutExecutionTrace() Option { return func(c *config) { c.countersOnly = true } }

// WithCPUSamples gives spans the stacks at which their code ran, a hundred times a second.
//
// That takes the process's one CPU profiler, so /debug/pprof/profile answers that it is in use,
// unless it is served through [Monitor.ShareProfiler]. If something else has the profiler at
// [Start], that keeps it, and spans get samples whenever it runs.
func WithCPUSamples() Option { return func(c *config) { c.cpuSamples = true } }

// A Monitor records what the runtime does, until it is stopped.
type Monitor struct {
	err  error
	once sync.Once
	// stops undoes what Start did.
	stops    []func()
	profiler profiler
}

// Start begins to record to r. If the execution trace cannot be had, it says why
// through [otel.Handle] and [Monitor.Err], and records the counters alone.
func Start(r *bridge.Recorder, options ...Option) *Monitor {
	c := config{period: 250 * time.Millisecond, maxIntervals: defaultMaxIntervals}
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
	if c.countersOnly {
		return m
	}
	m.err = m.startTrace(r, c)
	if m.err == nil && c.cpuSamples {
		m.err = m.startProfiler()
	}
	if m.err != nil {
		otel.Handle(m.err)
	}
	return m
}

// every calls do with pauses, until the monitor is stopped.
func (m *Monitor) every(period time.Duration, do func()) {
	stop := make(chan struct{})
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for tick := time.Tick(period); ; {
			select {
			case <-tick:
				do()
			case <-stop:
				return
			}
		}
	}()
	m.stops = append(m.stops, func() {
		close(stop)
		select {
		case <-ended:
		case <-time.After(time.Second): // It waits for room in a buffer that blocks, perhaps until Shutdown.
		}
	})
}

func (m *Monitor) startCounters(r *bridge.Recorder, period time.Duration) {
	c := newCounters(r)
	m.stops = append(m.stops, snapshothook.Of(r.TracerProvider()).Add(c.record))
	m.every(period, c.record)
}

func (m *Monitor) startTrace(r *bridge.Recorder, c config) error {
	flight := c.shared
	if c.shared == nil {
		flight = trace.NewFlightRecorder(c.window)
		if err := flight.Start(); err != nil {
			return fmt.Errorf("spanmark: spans will have no waits, pauses or assists: %w; "+
				"a process has one flight recorder, which goruntime.WithFlightRecorder shares", err)
		}
	}
	e := attachExplainer(snapshothook.Of(r.TracerProvider()), flight, c.maxIntervals)
	m.stops = append(m.stops, e.stop)
	if c.shared == nil {
		m.stops = append(m.stops, flight.Stop)
	}
	return nil
}

func (m *Monitor) startProfiler() error {
	if err := m.profiler.take(); err != nil {
		return err
	}
	m.every(renewInterval, func() { m.profiler.lend(func() {}) })
	m.stops = append(m.stops, m.profiler.stop)
	return nil
}

// Err returns why the execution trace or the CPU profiler could not be had, or nil.
func (m *Monitor) Err() error { return m.err }

// Stop ends the recording, and frees the flight recorder and the profiler. The spans of kept and
// slow traces are explained first, and no others. One that is still open gets what was found
// in it when it ends. For a buffer that blocks, Stop waits about ten seconds at most. Later calls do nothing.
func (m *Monitor) Stop() {
	m.once.Do(func() {
		for _, stop := range m.stops {
			stop()
		}
	})
}
