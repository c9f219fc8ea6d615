package functrace

import (
	"slices"
	"sync"
	"time"

	"github.com/spanmark/spanmark/internal/recorder/clock"
)

// maxFrames bounds the stored frames.
const maxFrames = 1024

// A Frame is a window of measurement on one goroutine, such as a request or a
// frame of a game. Its methods may be called from any goroutine.
type Frame struct {
	name string

	mu sync.Mutex
	// tracer is nil once the frame has ended.
	tracer   *tracer
	start    int64
	tally    tally
	windows  int
	duration time.Duration
}

var stored struct {
	sync.Mutex
	frames []*Frame
}

// BeginFrame starts to measure this goroutine's calls apart from the totals. Any
// number of frames can be open, and end in any order. Of a call that crosses the
// frame's start or end, only the time inside counts.
func BeginFrame(name string) *Frame {
	t := ownTracer()
	f := &Frame{name: name, tracer: t, start: clock.Now().Monotonic, tally: tally{}}
	t.visitOpen(f.start, f.tally.subtract)
	t.frames = append(t.frames, f)
	return f
}

// End ends the frame, and stores it as a new one: see [Frames]. Ending a frame
// again does nothing.
func (f *Frame) End() { f.EndInto(nil) }

// EndInto ends the frame, and adds its figures to those of an earlier one in
// place of storing it. If earlier is nil or f, it is [Frame.End].
func (f *Frame) EndInto(earlier *Frame) {
	window, duration, ok := f.close()
	if !ok {
		return
	}
	if t := existingTracer(); t != nil {
		t.frames = slices.DeleteFunc(t.frames, func(open *Frame) bool { return open == f })
		t.releaseIfIdle()
	}
	f.mix(window, duration)
	if earlier != nil && earlier != f {
		earlier.mix(window, duration)
		return
	}
	stored.Lock()
	defer stored.Unlock()
	stored.frames = append(stored.frames[max(len(stored.frames)+1-maxFrames, 0):], f)
}

// close takes the figures out of a frame that is open.
func (f *Frame) close() (window tally, duration time.Duration, wasOpen bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.tracer == nil {
		return nil, 0, false
	}
	now := clock.Now().Monotonic
	f.tracer.visitOpen(now, f.tally.add)
	window, f.tally, f.tracer = f.tally, tally{}, nil
	return window, time.Duration(now - f.start), true
}

func (f *Frame) mix(window tally, duration time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for edge, s := range window {
		f.tally.add(edge, s)
	}
	f.windows++
	f.duration += duration
}

// countInFrames also forgets the frames that another goroutine has ended.
func (t *tracer) countInFrames(edge int64, s sums) {
	t.frames = slices.DeleteFunc(t.frames, func(f *Frame) bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.tracer != nil {
			f.tally.add(edge, s)
		}
		return f.tracer == nil
	})
}

// Name returns the name that the frame began with.
func (f *Frame) Name() string { return f.name }

// Windows returns how many frames have ended in this one, itself included, and
// how long they lasted together.
func (f *Frame) Windows() (int, time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.windows, f.duration
}

// Functions is like the package's [Functions], for the calls in this frame and in
// those that ended into it. It is empty while the frame is open.
func (f *Frame) Functions() []Function {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.tracer != nil {
		return nil
	}
	return f.tally.functions()
}

// Find returns the entry of [Frame.Functions] with this name.
func (f *Frame) Find(name string) (Function, bool) { return find(f.Functions(), name) }

// Frames returns the stored frames, in the order in which they ended. It keeps
// the latest 1,024.
func Frames() []*Frame {
	stored.Lock()
	defer stored.Unlock()
	return slices.Clone(stored.frames)
}

// ClearFrames empties the list of stored frames.
func ClearFrames() {
	stored.Lock()
	defer stored.Unlock()
	stored.frames = nil
}
