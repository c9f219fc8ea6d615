package jfr

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/marker"
)

func TestValues(t *testing.T) {
	for _, tc := range []struct {
		field  string
		data   []byte
		want   attribute.Value
		format marker.Format
	}{
		{"boolean", []byte{1}, attribute.BoolValue(true), marker.FormatString},
		{"byte", []byte{0xfd}, attribute.IntValue(-3), marker.FormatInteger},
		{"byte @Unsigned", []byte{0xfd}, attribute.IntValue(253), marker.FormatInteger},
		{"short", num(0xfed4), attribute.IntValue(-300), marker.FormatInteger},
		{"int", num(0xffffffff), attribute.IntValue(-1), marker.FormatInteger},
		{"int @Unsigned", num(0xffffffff), attribute.Int64Value(4294967295), marker.FormatInteger},
		{"long", num(math.MinInt64), attribute.Int64Value(math.MinInt64), marker.FormatInteger},
		{"long @Unsigned", num(-1), attribute.StringValue("18446744073709551615"), marker.FormatInteger},
		{"char", num('Å'), attribute.StringValue("Å"), marker.FormatString},
		{"float @Percentage", be.AppendUint32(nil, math.Float32bits(0.1)),
			attribute.Float64Value(0.1), marker.FormatPercentage},
		{"double", be.AppendUint64(nil, math.Float64bits(-1.5)), attribute.Float64Value(-1.5), marker.FormatDecimal},
		{"long @DataAmount=BYTES", num(8192), attribute.IntValue(8192), marker.FormatBytes},
		{"long @Timespan=TICKS", num(10), attribute.IntValue(5), marker.FormatDuration},
		{"int @Timespan=SECONDS", num(3), attribute.Int64Value(3e9), marker.FormatDuration},
		{"long @Timespan=MICROSECONDS", num(math.MinInt64), attribute.Value{}, marker.FormatDuration},
		{"long @Timespan=TICKS", num(math.MaxInt64), attribute.Int64Value(math.MaxInt64), marker.FormatDuration},
		{"long @Timespan=MILLISECONDS", num(1 << 60), attribute.Int64Value(math.MaxInt64), marker.FormatDuration},
		{"long @Timestamp=TICKS", num(10), attribute.Int64Value(epoch + 5), marker.FormatTime},
		{"long @Timestamp=MILLISECONDS_SINCE_EPOCH", num(1700000000001),
			attribute.Int64Value(1700000000001e6), marker.FormatTime},
		{"java.lang.String", []byte{0}, attribute.Value{}, marker.FormatString},
		{"java.lang.String", []byte{1}, attribute.StringValue(""), marker.FormatString},
		{"java.lang.String", []byte{2, 7}, attribute.StringValue("pooled"), marker.FormatString},
		{"java.lang.String", str("日本\xff"), attribute.StringValue("日本\uFFFD"), marker.FormatString},
		{"java.lang.String", wide("é😀"), attribute.StringValue("é😀"), marker.FormatString},
		{"java.lang.String", []byte{5, 2, 'c', 0xe9}, attribute.StringValue("cé"), marker.FormatString},
		{"*jdk.types.Symbol", num(9), attribute.StringValue("symbol"), marker.FormatString},
		{"*jdk.types.Symbol", num(0), attribute.Value{}, marker.FormatString},
		{"[]int", num(2, 4, 5),
			attribute.SliceValue(attribute.IntValue(4), attribute.IntValue(5)), marker.FormatString},
		{"[]Point", num(1, 4, 5),
			attribute.SliceValue(attribute.MapValue(attribute.Int("x", 4), attribute.Int("y", 5))),
			marker.FormatString},
	} {
		t.Run(fmt.Sprintf("%s %x", tc.field, tc.data), func(t *testing.T) {
			r := declare("Point x:int y:int", "E event startTime:long v:"+tc.field)
			got := read(t, r.chunk(0, r.event("E", num(0), tc.data),
				r.constant("java.lang.String", 7, wide("pooled")), r.constant("jdk.types.Symbol", 9, str("symbol"))))
			checkWarnings(t, got)
			m := got.Markers[0]
			if v := (&event{Marker: &m}).get("v"); v != tc.want {
				t.Errorf("got %s %v, want %s %v", v.Type(), v, tc.want.Type(), tc.want)
			}
			if want := []marker.Field{{Key: "v", Label: "v", Format: tc.format}}; !slices.Equal(m.Schema.Fields, want) {
				t.Errorf("got schema %v, want %v", m.Schema.Fields, want)
			}
		})
	}
}

// orders is a chunk with an event that has a thread, a stack and a structure.
func orders(start uint64) []byte {
	r := declare("Box size:long @Label=Size @DataAmount=BYTES",
		"shop.Order event @Label=Place_Order @Category=Shop,Cart,Pay "+
			"startTime:long duration:long eventThread:*java.lang.Thread "+
			"stackTrace:*jdk.types.StackTrace box:Box @Label=Parcel by:*jdk.types.Method")
	at := int64(2 * start)
	return r.chunk(start,
		r.event("shop.Order", num(at+20, 10, 1, 1, 512, 1)),
		r.event("shop.Order", num(at+2, 0, 1, 0, 0, 0)),
		r.constant("java.lang.Thread", 1, str("os"), num(900), str("main"), num(1)),
		r.constant("jdk.types.StackTrace", 1, num(1, 2, 1, 12, 1, 0xffffffff)),
		r.constant("jdk.types.Method", 1, num(1, 2, 3)),
		r.constant("java.lang.Class", 1, num(0, 1)),
		r.constant("jdk.types.Symbol", 1, str("shop/Cart$Line")), r.constant("jdk.types.Symbol", 2, str("pay")),
		r.constant("jdk.types.Symbol", 3, str("()V")))
}

func TestEventsAreDescribedByTheirMetadata(t *testing.T) {
	got := read(t, orders(0), orders(100))
	checkEach(t, got, brief,
		"Place Order 10..15 stackTrace.truncated=true box.size=512 by=shop.Cart$Line.pay by.descriptor=()V",
		"Place Order @1 box.size=0",
		"Place Order 110..115 stackTrace.truncated=true box.size=512 by=shop.Cart$Line.pay by.descriptor=()V",
		"Place Order @101 box.size=0")
	m := got.Markers[0]
	m.Fields = nil
	want := marker.Marker{
		Name: "Place Order", Category: "Shop", Subcategory: "Cart / Pay",
		Phase: marker.Interval, Start: epoch + 10, End: epoch + 15,
		Process: m.Process, Thread: marker.Thread{ID: 1, Name: "main"},
		Stack: "shop.Cart$Line.pay\n\tCart$Line:12\nshop.Cart$Line.pay",
		Schema: &marker.Schema{Type: "shop.Order", Fields: []marker.Field{
			{Key: "box.size", Label: "Parcel: Size", Format: marker.FormatBytes},
			{Key: "by", Label: "by", Format: marker.FormatString},
		}},
	}
	if diff := cmp.Diff(want, m, cmp.Comparer(func(a, b attribute.Value) bool { return a == b })); diff != "" {
		t.Errorf("marker (-want +got):\n%s", diff)
	}
	if later := got.Markers[2]; later.Schema != m.Schema || later.Process != m.Process {
		t.Error("the chunks of one JVM do not share their schema and process")
	}
}

func TestThreadsOfEveryKindStayApart(t *testing.T) {
	r := declare("E event startTime:long duration:long eventThread:*java.lang.Thread",
		"Sample event startTime:long sampledThread:*java.lang.Thread")
	got := read(t, r.chunk(0,
		r.constant("java.lang.Thread", 1, str("GC Thread#0"), num(50, 0, 0)),
		r.constant("java.lang.Thread", 2, num(0, 0, 1, 50)), // Virtual threads have no OS id.
		r.constant("java.lang.Thread", 3, num(0, 0), str("named"), num(51)),
		r.event("E", num(0, 2, 1)), r.event("E", num(0, 2, 2)),
		r.event("E", num(0, 2, 0)), r.event("Sample", num(0, 3))))
	checkEach(t, got, func(m marker.Marker) string { return fmt.Sprint(m.Thread, m.Async) },
		"{-50 GC Thread#0} false", "{50 } false", "{0 JVM} true", "{51 named} false")
}

func TestClassLoadersAreInstances(t *testing.T) {
	r := declare("Load event startTime:long defining:*jdk.types.ClassLoader initiating:*jdk.types.ClassLoader",
		"jdk.ClassLoaderStatistics event startTime:long classLoader:*jdk.types.ClassLoader "+
			"parentClassLoader:*jdk.types.ClassLoader")
	pools := slices.Concat(
		r.constant("jdk.types.Symbol", 1, str("java/net/URLClassLoader")),
		r.constant("jdk.types.Symbol", 2, str("app")),
		r.constant("java.lang.Class", 1, num(3, 1)), // A loader's class refers back to a loader.
		r.constant("jdk.types.ClassLoader", 3, num(1, 2)), r.constant("jdk.types.ClassLoader", 4, num(1, 0)),
		r.constant("jdk.types.ClassLoader", 5, num(1, 0)))
	got := read(t,
		r.chunk(0, pools, r.event("Load", num(0, 3, 4)), r.event("Load", num(0, 5, 0))),
		r.chunk(10, pools, r.event("jdk.ClassLoaderStatistics", num(20, 4, 3))))
	got.Markers = got.Markers[:2]
	checkEach(t, got, brief,
		"Load @0 defining.id=3 defining.name=app defining.type=java.net.URLClassLoader "+
			"initiating.id=4 initiating.type=java.net.URLClassLoader initiating.parent.id=3",
		"Load @0 defining.id=5 defining.type=java.net.URLClassLoader")
}

func TestGCPhasesJoinByIDLevelAndContainment(t *testing.T) {
	var types []string
	events := []string{
		"GarbageCollection", "GCPhasePause", "GCPhasePauseLevel1", "GCPhaseParallel",
		"GCHeapSummary", "YoungGarbageCollection",
	}
	for _, name := range events {
		types = append(types, "jdk."+name+" event startTime:long duration:long gcId:int name:java.lang.String")
	}
	r := declare(types...)
	phase := func(typ string, gcID, start, end int64, name string) []byte {
		return r.event("jdk."+typ, num(2*start, 2*(end-start), gcID), str(name))
	}
	got := read(t,
		r.chunk(0,
			phase("GCPhaseParallel", 1, 12, 18, "copy"), phase("GCPhaseParallel", 1, 31, 32, "clean"),
			phase("GCPhasePauseLevel1", 1, 30, 40, "references"),
			phase("GCPhasePause", 1, 10, 50, "remark"), phase("GCPhasePause", 2, 60, 70, "young"),
			phase("GCPhaseParallel", 1, 61, 62, "mark"),
			phase("GCHeapSummary", 1, 11, 11, "heap"), phase("YoungGarbageCollection", 1, 0, 100, "twin")),
		r.chunk(90, phase("GarbageCollection", 1, 0, 100, "cycle")))
	name := func(m marker.Marker) string { return (&event{Marker: &m}).text("name") }
	names := map[[8]byte]string{}
	for _, m := range got.Markers {
		if m.ID.IsValid() {
			names[m.ID] = name(m)
		}
	}
	checkEach(t, got, func(m marker.Marker) string { return names[m.Parent] + ">" + name(m) },
		"remark>copy", "references>clean", "remark>references", "cycle>remark", ">young",
		"cycle>mark", "cycle>heap", ">twin", ">cycle")
}

func TestProcessesOfJoinedRecordings(t *testing.T) {
	r := declare("jdk.JVMInformation event startTime:long javaArguments:java.lang.String jvmStartTime:long pid:long",
		"jdk.InitialSystemProperty event startTime:long key:java.lang.String value:java.lang.String")
	info := func(arguments string, pid int64) []byte {
		return r.event("jdk.JVMInformation", num(0), str(arguments), num(1000, pid))
	}
	anonymous := r.chunk(30, r.event("jdk.InitialSystemProperty", num(60), str("k"), str("v")))
	be.PutUint64(anonymous[atStartNanos:], epoch+3600e9)
	got := read(t,
		r.chunk(0, info("/opt/shop.jar --password hunter2", 7)),
		r.chunk(10, info("com.example.Main", 8),
			r.event("jdk.InitialSystemProperty", num(20), str("otel.service.name"), str("cart"))),
		anonymous)
	checkEach(t, got, func(m marker.Marker) string {
		set := attribute.NewSet(slices.Clone(m.Process.Attributes)...)
		return set.Encoded(attribute.DefaultEncoder())
	}, "process.pid=7,service.name=shop.jar", "process.pid=8,service.name=cart", "process.pid=8,service.name=cart",
		"service.name=java")
	if start := got.Markers[3].Start; start != epoch+3600e9 {
		t.Errorf("the last recording starts %d ns after the epoch, want an hour", start-epoch)
	}
}

func TestConstantThatRefersToItselfIsCutOff(t *testing.T) {
	r := declare("Link n:int a:*Link b:*Link c:*Link", "E event startTime:long link:*Link")
	got := read(t, r.chunk(0, r.constant("Link", 1, num(5, 1, 1, 1)), r.event("E", num(0, 1))))
	if m := got.Markers[0]; !strings.HasPrefix(brief(m), "E @0 link.n=5 link.a.n=5 ") || len(m.Fields) > maxPlanNodes {
		t.Errorf("got %d fields: %.80s", len(m.Fields), brief(m))
	}
	checkWarnings(t, got, "deeply nested fields of E are left out")
}

func TestAMissingConstantIsNamed(t *testing.T) {
	for _, c := range []struct {
		field, lacking string
		value          []byte
	}{
		{"v:*jdk.types.Symbol", "v", num(9)},
		{"v:java.lang.String", "v", num(stringPooled, 9)},
		{"eventThread:*java.lang.Thread", "eventThread", num(9)},
		{"stackTrace:*jdk.types.StackTrace", "stackTrace", num(9)},
		{"stackTrace:*jdk.types.StackTrace", "method", num(1)},
		{"v:*java.lang.Class", "name", num(1)},
		{"stackTrace:*jdk.types.StackTrace", "", num(0)},
	} {
		r := declare("E event startTime:long " + c.field)
		got := read(t, r.chunk(0,
			r.constant("jdk.types.StackTrace", 1, num(0, 1, 9, 12)), r.constant("java.lang.Class", 1, num(0, 9)),
			r.event("E", num(0), c.value), r.event("E", num(0), c.value)))
		var want []string
		if c.lacking != "" {
			want = append(want, "left out the field "+c.lacking+" where it names a constant that the recording lacks")
		}
		checkWarnings(t, got, want...)
		if c.lacking == "v" && len(got.Markers[0].Fields) > 0 {
			t.Errorf("%s: got the fields %v", c.field, got.Markers[0].Fields)
		}
	}
}

func TestASampleWeighsThePeriodOfItsTime(t *testing.T) {
	r := declare("jdk.ExecutionSample event startTime:long", "jdk.NativeMethodSample event startTime:long",
		"jdk.ActiveSetting event startTime:long id:long name:java.lang.String value:java.lang.String")
	setting := func(at int64, of, value string) []byte {
		return r.event("jdk.ActiveSetting", num(at, int64(r.id(of))), str("period"), str(value))
	}
	sample := func(at int64) []byte { return r.event("jdk.ExecutionSample", num(at)) }
	weight := func(m marker.Marker) int64 { return (&event{Marker: &m}).integer(marker.KeySampleWeight) }

	got := read(t, r.chunk(0, sample(0), sample(50), sample(200), r.event("jdk.NativeMethodSample", num(0)),
		setting(100, "jdk.ExecutionSample", "1 s"), setting(10, "jdk.ExecutionSample", "10 ms"),
		setting(20, "jdk.NativeMethodSample", "5 ms")))
	checkEach(t, got, weight, 10e6, 10e6, 1e9, 0, 0, 0, 0)
	checkWarnings(t, got)

	got = read(t, r.chunk(0, sample(0)))
	checkEach(t, got, weight, 20e6)
	checkWarnings(t, got, "the recording lacks the jdk.ActiveSetting for its samples' period; took 20ms")
}

func TestAThreadThatWaitedForItsTurnGetsThoseSamplesToo(t *testing.T) {
	r := declare("jdk.ExecutionSample event startTime:long sampledThread:*java.lang.Thread",
		"jdk.ActiveSetting event startTime:long id:long name:java.lang.String value:java.lang.String")
	var threads [][]byte
	for id := int64(1); id <= 150; id++ {
		threads = append(threads, r.constant("java.lang.Thread", id, num(0, 0, 0, id)))
	}
	const periodTicks, stepTicks = 20e6, 60e3
	estimated := "the JVM samples at most 5 threads in a period, and at times more were busy; " +
		"the weights of those samples are estimated"
	tooBrief := "the JVM samples at most 5 threads in a period, and at times was at that limit, " +
		"too briefly to tell how many were busy; each of those samples weighs one period"
	for _, c := range []struct {
		samples, threads, stride, perRound, want int64
		notes                                    []string
	}{
		{160, 4, 1, 4, 10e6, nil},
		{160, 5, 1, 5, 10e6, nil},
		{160, 40, 1, 4, 10e6, nil},                 // Others are busy in each period.
		{150, 150, 1, 5, 10e6, []string{tooBrief}}, // Each is sampled once, as short-lived threads are.
		{145, 142, 1, 5, 10e6, []string{tooBrief}}, // A few that last are among them.
		{160, 8, 1, 5, 16e6, []string{estimated}},
		{160, 40, 1, 5, 80e6, []string{estimated}},
		{160, 150, 1, 5, 300e6, []string{estimated}},
		{160, 20, 7, 5, 40e6, []string{estimated}}, // The ids are not in the JVM's order.
		{150, 150, 47, 5, 10e6, []string{tooBrief}},
	} {
		// The JVM begins in the middle of its threads, and a new chunk in the middle of a round.
		var events [][]byte
		for i := range c.samples {
			at := i/c.perRound*periodTicks + i%c.perRound*stepTicks
			events = append(events, r.event(typeSample, num(at, 1+(i+3)*c.stride%c.threads)))
		}
		constants := [][]byte{slices.Concat(threads...)}
		setting := r.event("jdk.ActiveSetting", num(0, int64(r.id(typeSample))), str("period"), str("10 ms"))
		first := r.chunk(0, slices.Concat(constants, events[:77])...)
		second := r.chunk(0, slices.Concat(constants, events[77:], [][]byte{setting})...)
		got := read(t, slices.Concat(first, second))
		checkWarnings(t, got, c.notes...)
		for i, m := range got.Markers[:c.samples] {
			if !slices.Contains(m.Fields, attribute.Int64(marker.KeySampleWeight, c.want)) {
				t.Fatalf("with %d threads and %d a round, sample %d has %v", c.threads, c.perRound, i, m.Fields)
			}
		}
	}
}
