package goruntime

import (
	"context"
	"runtime/metrics"
	"sync"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/marker"
)

type heapSample struct {
	Objects uint64 `marker:"go.heap.objects,label,title=In objects,bytes,graph=filled"`
	Goal    uint64 `marker:"go.memory.gc.goal,title=Goal,bytes,graph"`
	Live    uint64 `marker:"go.heap.live,title=Live after the last cycle,bytes"`
}

// A gcSample covers the time since the one before.
type gcSample struct {
	Cycles    uint64  `marker:"go.gc.cycles,label,title=Cycles,graph=bar"`
	CPU       float64 `marker:"go.gc.cpu.time,title=CPU time,seconds"`
	Allocated uint64  `marker:"go.gc.allocated,title=Allocated,bytes"`
}

type goroutineSample struct {
	Count    uint64 `marker:"go.goroutine.count,label,title=Goroutines,graph"`
	Runnable uint64 `marker:"go.goroutine.runnable,title=Waiting for a processor"`
}

var (
	heapType      = bridge.Define[heapSample]("go.heap", marker.GC)
	gcType        = bridge.Define[gcSample]("go.gc", marker.GC)
	goroutineType = bridge.Define[goroutineSample]("go.goroutines", marker.Other)

	runtimeTrack = bridge.OnTrack(runtimeTrackName)
)

const (
	heapObjects = iota
	heapGoal
	heapLive
	gcCycles
	gcCPU
	allocated
	goroutines
	runnable
)

var metricNames = [...]string{
	heapObjects: "/memory/classes/heap/objects:bytes",
	heapGoal:    "/gc/heap/goal:bytes",
	heapLive:    "/gc/heap/live:bytes",
	gcCycles:    "/gc/cycles/total:gc-cycles",
	gcCPU:       "/cpu/classes/gc/total:cpu-seconds",
	allocated:   "/gc/heap/allocs:bytes",
	goroutines:  "/sched/goroutines:goroutines",
	runnable:    "/sched/goroutines/runnable:goroutines",
}

// counters reads package metrics, which does not stop the world.
type counters struct {
	recorder *bridge.Recorder

	mu      sync.Mutex
	samples [len(metricNames)]metrics.Sample
}

func newCounters(r *bridge.Recorder) *counters {
	c := &counters{recorder: r}
	for i, name := range metricNames {
		c.samples[i].Name = name
	}
	metrics.Read(c.samples[:])
	c.record()
	return c
}

func (c *counters) record() {
	c.mu.Lock()
	defer c.mu.Unlock()
	before := c.gcTotals()
	metrics.Read(c.samples[:])
	after := c.gcTotals()

	ctx, to := context.Background(), bridge.To(c.recorder)
	heapNow := heapSample{c.count(heapObjects), c.count(heapGoal), c.count(heapLive)}
	heapType.Instant(ctx, heapNow, bridge.Named("Go heap"), to, runtimeTrack)
	gcSince := gcSample{after.Cycles - before.Cycles, after.CPU - before.CPU, after.Allocated - before.Allocated}
	gcType.Instant(ctx, gcSince, bridge.Named("Go GC"), to, runtimeTrack)
	goroutinesNow := goroutineSample{c.count(goroutines), c.count(runnable)}
	goroutineType.Instant(ctx, goroutinesNow, bridge.Named("Goroutines"), to, runtimeTrack)
}

func (c *counters) gcTotals() gcSample {
	totals := gcSample{Cycles: c.count(gcCycles), Allocated: c.count(allocated)}
	if v := c.samples[gcCPU].Value; v.Kind() == metrics.KindFloat64 {
		totals.CPU = v.Float64()
	}
	return totals
}

// count gives zero for a metric that a later Go has dropped.
func (c *counters) count(i int) uint64 {
	if v := c.samples[i].Value; v.Kind() == metrics.KindUint64 {
		return v.Uint64()
	}
	return 0
}
