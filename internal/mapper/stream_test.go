package mapper_test

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/internal/mapper/pdatamap"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

func TestEachTopLevelIntervalIsATraceAfterTheWait(t *testing.T) {
	s := newStreamRig(mapper.StreamOptions{})
	s.add(interval("b", 1, 2))
	s.after(900 * time.Millisecond)
	s.add(interval("a", 0, 3), interval("c", 4, 5))
	s.after(999 * time.Millisecond)
	s.want(t, "")
	s.after(time.Millisecond)
	s.want(t, "a(b) c")
	equal(t, "traces", len(spansPerTrace(s.spans())), 2)
	s.close(t)
}

func TestAnIntervalWaitsForAPairInsideItThatArrivedLater(t *testing.T) {
	s := newStreamRig(mapper.StreamOptions{})
	s.add(interval("a", 0, 9))
	s.after(500 * time.Millisecond)
	s.add(begin("b", 1), finish("b", 2))
	s.after(500 * time.Millisecond)
	s.after(500 * time.Millisecond)
	s.want(t, "a(b)")
}

func TestChildrenLeaveBeforeAnOpenStartAndEventsWithIt(t *testing.T) {
	s := newStreamRig(mapper.StreamOptions{})
	s.add(begin("a", 0), interval("b", 1, 2), instant("i", 3))
	s.after(30 * time.Second)
	s.want(t, "^b")
	s.add(finish("a", 4))
	s.after(time.Second)
	s.want(t, "a(*i b)")
	s.close(t)
}

func TestAStartIsGivenUpAfterMaxOpen(t *testing.T) {
	s := newStreamRig(mapper.StreamOptions{})
	s.add(begin("a", 0).id(1))
	s.Observe(service, ms(70))
	s.after(time.Minute - 1)
	s.want(t, "")
	s.after(1)
	equal(t, "span", times(s.one(t, "a"))+" "+s.one(t, "a").Attr(marker.KeyUnfinished), "0-70 true")

	s.add(finish("a", 80).id(1))
	s.after(time.Second)
	halves := spantest.Named(s.spans(), "a")
	equal(t, "its end", halves[1].Attr(marker.KeyStartUnknown), "true")
	equal(t, "ids are equal", halves[0].SpanID() == halves[1].SpanID(), false)
	s.close(t)
}

func TestALateMarkerComesOutAloneAndIsCounted(t *testing.T) {
	s := newStreamRig(mapper.StreamOptions{})
	s.add(interval("a", 0, 9))
	s.send(requestSpan())
	s.after(time.Second)
	s.add(interval("b", 1, 2), instant("i", 3).underSpan(), interval("c", 10, 11))
	s.after(time.Second)
	s.want(t, "request(<i>(*i)) a b c")
	equal(t, "late", s.Stats().Late, 2)
}

// ample is more room than the events of any test take.
const ample = 1 << 20

func TestPassGivesOnlyTheInstantsInNoInterval(t *testing.T) {
	s := newStreamRig(mapper.StreamOptions{})
	s.add(
		instant(
			"second",
			7,
		).underSpan().on(
			2,
		),
		instant("first", 0).underSpan().typed(heapType).with(attribute.Int("bytes", 5)),
		begin(
			"a",
			1,
		).underSpan(),
		instant("in a", 2).underSpan(),
		finish("a", 3).underSpan(),
		instant("third", 8).underSpan(),
	)
	equal(t, "events of another span", s.Pass(theTrace, trace.SpanID{9}, ample), nil)
	passed := s.Pass(theTrace, theSpan, ample)
	equal(t, "markers", passed.Markers, []int64{2, 1, 6})
	span, err := wire.DecodeSpan(passed.Fields)
	must(t, err)
	events := span.Extras().Events
	equal(t, "events", [2]int{passed.Events, len(events)}, [2]int{3, 3})
	equal(t, "names", events[0].Name+" "+events[1].Name+" "+events[2].Name, "first second third")
	attrs := attribute.NewSet(events[0].Attributes...)
	want := "bytes=5,marker.type=heap,thread.id=1,thread.name=main"
	equal(t, "attributes", attrs.Encoded(attribute.DefaultEncoder()), want)
	equal(t, "time", events[0].Time.UnixNano(), ms(0))
	equal(t, "scopes", passed.EventScopes, []string{mapper.NewOrigins().ScopeOf(heapType).Encoded})
	equal(t, "events a second time", s.Pass(theTrace, theSpan, ample), nil)
	s.Close()
	s.want(t, "^a(*in a)")
}

func TestEventsThatASpanHasNoRoomForGoOnACarrier(t *testing.T) {
	s := newStreamRig(mapper.StreamOptions{})
	large := attribute.String("text", strings.Repeat("x", 1000))
	s.add(instant("first", 0).underSpan().with(large), instant("second", 1).underSpan().with(large))
	passed := s.Pass(theTrace, theSpan, 1500)
	equal(t, "markers", passed.Markers, []int64{1})
	equal(t, "within the room", len(passed.Fields) <= 1500, true)
	s.Close()
	s.want(t, "^<second>(*second)")
}

func TestPassAllocatesNothingForASpanWithoutMarkers(t *testing.T) {
	s := newStreamRig(mapper.StreamOptions{})
	s.add(instant("i", 0).underSpan())
	equal(t, "allocations", testing.AllocsPerRun(100, func() { s.Pass(theTrace, trace.SpanID{9}, ample) }), 0)
}

func TestInstantsWaitForASpanThatIsOpen(t *testing.T) {
	open := true
	s := newStreamRig(mapper.StreamOptions{IsOpen: func(trace.TraceID, trace.SpanID) bool { return open }})
	s.add(instant("i", 0).underSpan(), interval("a", 1, 2).underSpan())
	s.after(30 * time.Second)
	s.FlushComplete()
	s.want(t, "^a")
	equal(t, "events", s.Pass(theTrace, theSpan, ample).Events, 1)

	s.add(instant("j", 3).underSpan())
	s.after(time.Minute)
	s.want(t, "^a ^<j>(*j)")

	s.add(instant("k", 4).underSpan())
	s.after(time.Second)
	open = false
	s.after(1)
	s.want(t, "^a ^<j>(*j) ^<k>(*k)")
}

func TestFlushCompleteLeavesOnlyHalves(t *testing.T) {
	s := newStreamRig(mapper.StreamOptions{})
	s.add(begin("open", 0), begin("b", 1), finish("b", 2), instant("i", 3), finish("early", 5).on(2))
	s.FlushComplete()
	s.want(t, "^b")
	s.add(begin("early", 4).on(2))
	s.close(t)
	s.want(t, "open(*i b) early")
}

func TestASpanNamesItsMarkers(t *testing.T) {
	s := newStreamRig(mapper.StreamOptions{})
	got := s.spanOf
	s.add(begin("open", 0).id(1), instant("i", 1), interval("a", 2, 5).id(2), instant("j", 3))
	s.after(10 * time.Second)
	equal(t, "while the start is open", got, map[int64]trace.SpanID{3: {2}, 4: {2}})
	s.add(finish("open", 9))
	s.close(t)
	equal(t, "at last", got, map[int64]trace.SpanID{1: {1}, 2: {1}, 3: {2}, 4: {2}, 5: {1}})
}

func TestAStartThatARuleDropsIsNobodysParent(t *testing.T) {
	s := newStreamRig(
		mapper.StreamOptions{
			Rules: rulesOf(t, "[{match: {name: noise}, drop: true}, {match: {at_least: 5ms}, drop: true}]"),
		},
	)
	s.add(begin("long", 0), begin("noise", 1), interval("a", 2, 3))
	s.after(time.Second)
	s.add(finish("noise", 4), finish("long", 9))
	s.close(t)
	s.want(t, "long(a)") // Its child had left before its duration was known.
}

func TestAtACapTheOldestAreDecidedEarlyAndOpenStartsLast(t *testing.T) {
	s := newStreamRig(mapper.StreamOptions{MaxMarkers: 8})
	s.add(begin("open", 0).keyed("k"))
	for i := range int64(8) {
		s.add(interval(strconv.FormatInt(i, 10), i, i))
	}
	s.want(t, "0 1 2 3")
	equal(t, "early", s.Stats().Early, 4)
	s.close(t)
}

func liveBytes() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestIntervalsThatHaveLeftAreNotKeptAliveByThoseThatAreHeld(t *testing.T) {
	s := mapper.NewStream(mapper.StreamOptions{Wait: time.Second}, func(*mapper.Span) {})
	before := liveBytes()
	// After this one, each parent is allocated apart from its last child.
	s.Add(interval("first", -2, -1).marker(), t0)
	for n := range int64(1000) {
		now := t0.Add(time.Duration(n) * time.Second)
		s.Add(interval("parent", 100*n, 100*n+99).marker(), now)
		for child := range int64(31) {
			s.Add(interval("child", 100*n+child, 100*n+child).marker(), now)
		}
		s.Flush(now)
	}
	if grown := liveBytes() - before; grown > 1<<20 {
		t.Errorf("%d markers are held in %d bytes", s.Stats().Held.Markers, grown)
	}
	runtime.KeepAlive(s)
}

func TestAFloodStaysUnderTheCapOnBytes(t *testing.T) {
	const limit = 4 << 20
	for name, nth := range map[string]func(i int64) mark{
		"keyed starts": func(i int64) mark { return begin("job", i).keyed(strconv.FormatInt(i, 10)) },
		"starts, each with its own name, thread, id and trace": func(i int64) mark {
			m := begin(strconv.FormatInt(i, 10), i).on(i).underSpan()
			m.Trace, m.ID = mapper.Digest(i).TraceID(), mapper.Digest(i).SpanID()
			return m
		},
		"starts, each with its own process": func(i int64) mark {
			pid := attribute.Int64("process.pid", i)
			return begin("a", i).in(&marker.Process{Attributes: []attribute.KeyValue{pid}})
		},
		"large instants": func(i int64) mark {
			return instant("i", i).with(attribute.String("text", strconv.FormatInt(i, 10)+strings.Repeat("x", 1000)))
		},
	} {
		before, peak := liveBytes(), int64(0)
		s := mapper.NewStream(mapper.StreamOptions{MaxBytes: limit}, func(*mapper.Span) {})
		for i := range int64(10_000) {
			if s.Add(nth(i).marker(), t0); i%700 == 699 {
				peak = max(peak, liveBytes()-before)
			}
		}
		t.Logf("%s: %d bytes", name, peak)
		if peak > limit || s.Stats().Early == 0 {
			t.Errorf(
				"%s: %d bytes were live and %d markers decided early, want at most %d and some",
				name,
				peak,
				s.Stats().Early,
				limit,
			)
		}
	}
}

func TestStepsDoNotPartWhatArrivedTogether(t *testing.T) {
	s := newStreamRig(mapper.StreamOptions{})
	const n = 3 * mapper.MinStep
	for i := range int64(n) {
		m := interval("a", i, i)
		m.ID, m.Links = mapper.Digest(i+1).SpanID(), []marker.Link{{ID: mapper.Digest(n - i).SpanID()}}
		s.add(m)
	}
	s.add(finish("end", n))
	s.after(time.Second)
	equal(t, "dead links", s.Stats().DeadLinks, 0)
	equal(t, "traces", len(spansPerTrace(s.spans())), 1)
	s.close(t)
}

// markersOfAProgram returns well nested markers of three threads, more than a step of a flush takes.
func markersOfAProgram() []mark {
	random := rand.New(rand.NewPCG(1, 2))
	var marks []mark
	var open [3][]mark
	threads := [len(open)]int64{0, 1, 2}
	for i := int64(1); i < 6*mapper.MinStep || len(open[0])+len(open[1])+len(open[2]) > 0; i++ {
		thread := random.IntN(len(open))
		stack := &open[thread]
		m := instant("i", i)
		switch step, depth := random.IntN(5), len(*stack); {
		case depth > 0 && (step < 2 || i >= 6*mapper.MinStep):
			if m, *stack = (*stack)[depth-1], (*stack)[:depth-1]; m.Phase == marker.Start {
				m.Phase = marker.End
			}
			m.End = ms(i)
		case step < 4 && i < 6*mapper.MinStep:
			m = newMark(
				[]string{"a", "b"}[random.IntN(2)],
				[]marker.Phase{marker.Start, marker.Interval}[step%2],
				ms(i),
				0,
			)
			if *stack = append(*stack, m); m.Phase == marker.Interval {
				continue
			}
		}
		if m = m.on(threads[thread]); thread == 0 {
			m = m.underSpan()
		}
		if len(*stack) == 0 {
			threads[thread] += int64(len(open))
		}
		m.ID = mapper.Digest(i).SpanID()
		marks = append(marks, m)
	}
	return marks
}

// A program's markers, in requests that a single flush finds due.
func TestAFlushInStepsAgreesWithAFile(t *testing.T) {
	for _, rules := range []string{"", ", {match: {name: b, shorter_than: 9ms}, drop: true}"} {
		s := newStreamRig(mapper.StreamOptions{Rules: rulesOf(t, "[{trace: interval}"+rules+"]")})
		marks := markersOfAProgram()
		for request := range slices.Chunk(marks, 100) {
			s.now = s.now.Add(2 * time.Millisecond)
			s.add(request...)
		}
		steps := 1
		for s.FlushStep(s.now.Add(time.Second)) {
			steps++
		}
		equal(t, "it took several steps", steps > 2, true)
		equal(t, "spans", describe(&s.output), describe(&mapFile(t, "[{trace: interval}"+rules+"]", marks...).output))
		s.close(t)
	}
}

func TestBatchesTakeNoMoreMemoryThanTheySay(t *testing.T) {
	for name, nth := range map[string]func(i int64) mark{
		"intervals of one thread": func(i int64) mark { return interval("a", i, i) },
		"instants, each under its own span": func(i int64) mark {
			m := instant("i", i)
			m.Trace, m.Parent = mapper.Digest(i).TraceID(), mapper.Digest(i).SpanID()
			return m
		},
	} {
		before, bytes := liveBytes(), int64(0)
		var batches []*pdatamap.Batch
		batcher := pdatamap.Batcher{Emit: func(b *pdatamap.Batch) {
			batches = append(batches, b)
			bytes += b.Size()
		}}
		s := mapper.NewStream(mapper.StreamOptions{}, batcher.Add)
		for i := range int64(10_000) {
			s.Add(nth(i).marker(), t0)
		}
		s.Close()
		batcher.Flush()
		runtime.GC() // It takes two collections to empty a sync.Pool.
		if live := liveBytes() - before; live > bytes {
			t.Errorf("%s: %d bytes are live, and the batches say %d", name, live, bytes)
		}
		runtime.KeepAlive(batches)
	}
}

func TestAnOpenStartKeepsNoMemoryOfItsTraceAlive(t *testing.T) {
	before := liveBytes()
	s := mapper.NewStream(mapper.StreamOptions{MaxBytes: 4 << 20}, func(*mapper.Span) {})
	added := 0
	for n := range int64(100) {
		now := t0.Add(time.Duration(n) * mapper.DefaultWait)
		add := func(m mark, parent int64) {
			m.Trace, m.Parent, m.ID = mapper.Digest(
				n,
			).TraceID(), mapper.Digest(
				parent,
			).SpanID(), mapper.Digest(
				added+1000,
			).SpanID()
			added++
			s.Add(m.marker(), now)
		}
		add(begin("job", 0), 0)
		for i := range int64(200) {
			add(begin("step", i).keyed(strconv.FormatInt(i, 10)), 2+i)
			add(finish("step", i).keyed(strconv.FormatInt(i, 10)), 2+i)
		}
		s.Flush(now.Add(mapper.DefaultWait))
	}
	s.ForgetWrittenGroups() // It has a bound of its own.
	if live, held := liveBytes()-before, s.Stats().Held; held.Markers != 100 || live > 2*held.Bytes {
		t.Errorf("%d bytes are live for %+v", live, held)
	}
}
