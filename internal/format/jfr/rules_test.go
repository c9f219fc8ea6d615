package jfr

import (
	"bytes"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spanmark/spanmark/internal/testkit/maptest"
)

// busyJVM has a collection on three threads, a socket read, and some noise.
func busyJVM() []byte {
	const timed = " event startTime:long duration:long eventThread:*java.lang.Thread "
	r := declare(
		"jdk.GarbageCollection"+timed+"gcId:int name:java.lang.String",
		"jdk.GCPhasePause"+timed+"gcId:int name:java.lang.String",
		"jdk.GCPhaseParallel"+timed+"gcId:int name:java.lang.String",
		"jdk.G1GarbageCollection"+timed+"gcId:int",
		"jdk.GCHeapSummary event @Label=Heap @Category=JVM,GC,Heap startTime:long gcId:int",
		"jdk.G1MMU event @Category=JVM,GC,Detailed startTime:long gcId:int",
		"jdk.SocketRead event @Label=Socket_Read startTime:long duration:long address:java.lang.String port:int",
		"jdk.InitialEnvironmentVariable event startTime:long key:java.lang.String value:java.lang.String",
		"jdk.ProcessStart event startTime:long command:java.lang.String",
		"jdk.ThreadCPULoad event startTime:long",
		"shop.QueueStatistics event startTime:long")
	return r.chunk(0,
		r.constant("java.lang.Thread", 1, str("VM Thread"), num(50, 0, 0)),
		r.constant("java.lang.Thread", 2, str("GC Thread#0"), num(51, 0, 0)),
		r.event("jdk.GCPhaseParallel", num(30, 40, 2, 1), str("ObjCopy")),
		r.event("jdk.GCPhasePause", num(20, 80, 1, 1), str("GC Pause")),
		r.event("jdk.GarbageCollection", num(20, 80, 0, 1), str("G1New")),
		r.event("jdk.G1GarbageCollection", num(20, 80, 0, 1)),
		r.event("jdk.GCHeapSummary", num(22, 1)), r.event("jdk.G1MMU", num(22, 1)),
		r.event("jdk.SocketRead", num(200, 10), str("10.0.0.7"), num(5432)),
		r.event("jdk.InitialEnvironmentVariable", num(0), str("TOKEN"), str("hunter2")),
		r.event("jdk.ProcessStart", num(0), str("login hunter2")),
		r.event("jdk.ThreadCPULoad", num(0)), r.event("shop.QueueStatistics", num(0)))
}

func TestDefaultRules(t *testing.T) {
	got := maptest.Map(t, "jfr", Read, bytes.NewReader(busyJVM()), false)
	wantOutline := []string{"GC G1New", "  * Heap", "  GC Pause", "    ObjCopy"}
	if diff := cmp.Diff(wantOutline, got.Outline(got.One("GC G1New"))); diff != "" {
		t.Errorf("collection (-want +got):\n%s", diff)
	}
	if port, _ := got.One("Socket Read 10.0.0.7").Attributes().Get("network.peer.port"); port.Int() != 5432 {
		t.Errorf("got port %v", port.AsRaw())
	}
	wantDropped := map[string]int{"environment": 1, "periodic statistics": 1, "GC details": 1, "GC repeats": 1}
	if diff := cmp.Diff(wantDropped, got.Dropped()); diff != "" {
		t.Errorf("dropped (-want +got):\n%s", diff)
	}
	if strings.Contains(got.JSON(), "hunter2") {
		t.Error("a secret is in the output")
	}
}

func TestKeepAllDropsNothing(t *testing.T) {
	got := maptest.Map(t, "jfr", Read, bytes.NewReader(busyJVM()), true)
	if dropped := got.Dropped(); len(dropped) > 0 || strings.Count(got.JSON(), "hunter2") != 2 {
		t.Errorf("dropped %v from %s", dropped, got.JSON())
	}
}
