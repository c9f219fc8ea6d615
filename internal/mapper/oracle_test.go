package mapper_test

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	"pgregory.net/rapid"

	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/internal/mapper/pdatamap"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
	"github.com/spanmark/spanmark/marker"
)

// drawMarks draws markers with distinct times, so that their order of arrival
// decides nothing. A field named for its phase numbers each one.
func drawMarks(t *rapid.T) []mark {
	n := rapid.IntRange(1, 30).Draw(t, "markers")
	clock := make([]int64, 2*n)
	for i := range clock {
		clock[i] = int64(i)
	}
	clock = rapid.Permutation(clock).Draw(t, "times")
	marks := make([]mark, n)
	for i := range marks {
		phase := marker.Phase(rapid.IntRange(0, 3).Draw(t, "phase"))
		name := rapid.SampledFrom([]string{"a", "a", "b"}).Draw(t, "name")
		m := newMark(name, phase, ms(min(clock[2*i], clock[2*i+1])), ms(max(clock[2*i], clock[2*i+1])))
		m = m.on(
			rapid.SampledFrom([]int64{1, 1, 1, 2}).Draw(t, "thread"),
		).id(
			byte(i + 1),
		).with(
			attribute.Int(phase.String(), i),
		)
		m.Key = rapid.SampledFrom([]string{"", "", "k"}).Draw(t, "key")
		m.Async = rapid.IntRange(0, 4).Draw(t, "async") == 4
		if rapid.IntRange(0, 3).Draw(t, "under a span") == 3 {
			m = m.underSpan()
		}
		marks[i] = m
	}
	return marks
}

// A thing is a span or an event as the oracle sees it.
type thing struct {
	mark
	label      string
	start, end float64
}

func labelOf(m mark) string { return m.Phase.String() + strconv.Itoa(int(m.ID[0])-1) }

func timeOf(m mark) float64 {
	if m.Phase == marker.End {
		return float64(m.End - epoch)
	}
	return float64(m.Start - epoch)
}

// oracle maps markers the slow and plain way. It gives the label of each span's
// or event's parent, which is empty at the top.
func oracle(marks []mark) map[string]string {
	const far = 1e15
	marks = slices.SortedFunc(slices.Values(marks), func(a, b mark) int { return cmp.Compare(timeOf(a), timeOf(b)) })
	var things []*thing
	for _, m := range marks {
		x := &thing{m, labelOf(m), timeOf(m), timeOf(m)}
		switch m.Phase {
		case marker.Interval:
			x.end = float64(m.End - epoch)
		case marker.Start:
			x.end = far
		case marker.End:
			x.start = -2 * far
			for _, open := range slices.Backward(things) {
				if open.end == far && open.Name == m.Name && open.Key == m.Key && open.Trace == m.Trace &&
					(m.Key != "" || open.Thread == m.Thread) {
					open.end, open.label, x = x.end, open.label+x.label, nil
					break
				}
			}
		}
		if x != nil {
			things = append(things, x)
		}
	}
	parents := map[string]string{}
	for _, x := range things {
		parents[x.label] = ""
		best := thing{end: math.Inf(1)}
		for _, p := range things {
			contains := p != x && p.Phase != marker.Instant && !p.Async && p.Thread == x.Thread &&
				p.Parent == x.Parent &&
				p.start <= x.start &&
				x.end <= p.end
			if contains &&
				cmp.Or(cmp.Compare(p.end-p.start, best.end-best.start), cmp.Compare(best.start, p.start)) < 0 {
				best, parents[x.label] = *p, p.label
			}
		}
	}
	return parents
}

// parentsIn reads the oracle's answer from mapped spans. It checks that ids are
// unique, and that a span's parent is in its trace.
func parentsIn(t *rapid.T, o *output) map[string]string {
	label := func(attr func(string) string) (text string) {
		for _, phase := range []string{"instant", "interval", "start", "end"} {
			if n := attr(phase); n != "" {
				text += phase + n
			}
		}
		return text
	}
	labels := map[spanRef]string{{theTrace, theSpan}: ""}
	for _, s := range o.spans() {
		if _, taken := labels[refOf(s.Span)]; taken && s.Name() != "request" {
			t.Fatalf("span id %v is used twice", s.SpanID())
		}
		labels[refOf(s.Span)] = label(s.Attr)
	}
	parents := map[string]string{}
	for _, s := range o.spans() {
		parent, found := labels[parentRef(s)]
		if !found && !s.ParentSpanID().IsEmpty() {
			t.Fatalf("the parent of %s is not in its trace: %s", label(s.Attr), o.outline())
		}
		parents[label(s.Attr)] = parent
		for _, event := range s.Events().All() {
			parents[label(func(key string) string { return spantest.Attr(event.Attributes(), key) })] = label(s.Attr)
		}
	}
	delete(parents, "")
	return parents
}

func TestAFileAgreesWithTheOracleAndWithItself(t *testing.T) {
	tracegen.Check(t, func(t *rapid.T) {
		marks := drawMarks(t)
		f := mapFile(t, "", marks...)
		equal(t, "parents", parentsIn(t, &f.output), oracle(marks))
		equal(t, "a second mapping", protobuf(t, mapFile(t, "", marks...).batches...), protobuf(t, f.batches...))
	})
}

func describe(o *output) []string {
	var lines []string
	for _, s := range o.spans() {
		if s.Attr(marker.KeySynthetic) == "" {
			lines = append(
				lines,
				fmt.Sprint(
					s.TraceID(),
					s.SpanID(),
					s.ParentSpanID(),
					s.Name(),
					times(s),
					s.Attributes().AsRaw(),
					s.Events().Len(),
				),
			)
		}
	}
	slices.Sort(lines)
	return lines
}

func TestAStreamAgreesWithAFileInAnyOrderWithinTheWait(t *testing.T) {
	tracegen.Check(t, func(t *rapid.T) {
		marks, ticks := drawMarks(t), rapid.SampledFrom([]int{0, 70}).Draw(t, "flushes before the close")
		if ticks > 0 {
			// An end without a start contains only what has not left when its own wait is over.
			lone := oracle(marks)
			marks = slices.DeleteFunc(marks, func(m mark) bool {
				_, alone := lone[labelOf(m)]
				return alone && m.Phase == marker.End
			})
		}
		s := newStreamRig(mapper.StreamOptions{})
		for rest := rapid.Permutation(marks).Draw(t, "order"); len(rest) > 0; {
			batch := rest[:rapid.IntRange(1, len(rest)).Draw(t, "batch")]
			rest = rest[len(batch):]
			if rapid.Bool().Draw(t, "first try fails") {
				pdatamap.Begin(s.Stream, withRequestSpan(encode(batch...))).Abort()
			}
			for range rapid.IntRange(1, 2).Draw(t, "times sent") {
				s.send(encode(batch...))
			}
			s.after(rigWait / 31)
		}
		for range ticks {
			s.after(rigWait / 31)
		}
		s.close(t)
		equal(t, "parents", parentsIn(t, &s.output), oracle(marks))
		equal(t, "spans", describe(&s.output), describe(&mapFile(t, "[{trace: interval}]", marks...).output))
	})
}

// A program's starts and ends arrive in order, however slowly, and are flushed at any time.
func TestNestingIsExactUnderStartsThatWereSent(t *testing.T) {
	tracegen.Check(t, func(t *rapid.T) {
		var marks []mark
		var open []string
		for i := int64(0); i < 40 || len(open) > 0; i++ {
			m := instant("i", i)
			switch step := rapid.IntRange(0, 2).Draw(t, "step"); {
			case len(open) > 0 && (step == 0 || i >= 40):
				m, open = finish(open[len(open)-1], i), open[:len(open)-1]
			case step == 1:
				m = begin(rapid.SampledFrom([]string{"a", "b"}).Draw(t, "name"), i)
				open = append(open, m.Name)
			}
			marks = append(marks, m.id(byte(i+1)).with(attribute.Int64(m.Phase.String(), i)))
		}
		s := newStreamRig(
			mapper.StreamOptions{
				Rules: rulesOf(t, rapid.SampledFrom([]string{"", "[{trace: thread}]"}).Draw(t, "rules")),
			},
		)
		for _, m := range marks {
			s.add(m)
			s.after(time.Duration(rapid.IntRange(0, 700).Draw(t, "pause")) * time.Millisecond)
			if rapid.IntRange(0, 9).Draw(t, "flush") == 9 {
				s.FlushComplete()
			}
		}
		s.close(t)
		equal(t, "parents", parentsIn(t, &s.output), oracle(marks))
	})
}

// Whatever the order, the pauses, the caps, the rules and the parents named, no
// marker is lost or repeated, and the caps hold.
func TestAStreamAccountsForEveryMarker(t *testing.T) {
	tracegen.Check(t, func(t *rapid.T) {
		limit := rapid.IntRange(1, 30).Draw(t, "cap")
		s := newStreamRig(
			mapper.StreamOptions{MaxMarkers: limit, MaxOpenIntervals: 3, Rules: rulesOf(t, rapid.SampledFrom([]string{
				"",
				"[{trace: thread}]",
				"[{match: {name: b}, drop: true}]",
				"[{match: {shorter_than: 9ms}, drop: true}]",
			}).Draw(t, "rules"))},
		)
		marks := drawMarks(t)
		var underWay []*pdatamap.Request
		for _, m := range marks {
			m.Parent = rapid.SampledFrom(
				[]trace.SpanID{m.Parent, marks[rapid.IntRange(0, len(marks)-1).Draw(t, "which")].ID},
			).Draw(
				t,
				"parent",
			)
			switch rapid.IntRange(0, 7).Draw(t, "step") {
			case 0:
				s.after(time.Duration(rapid.SampledFrom([]int{400, 1000, 59_500}).Draw(t, "pause")) * time.Millisecond)
			case 1:
				s.FlushComplete()
			case 2:
				underWay = append(underWay, pdatamap.Begin(s.Stream, withRequestSpan(encode(m))))
			case 3:
				s.send(withRequestSpan(encode(m)))
			}
			s.send(encode(m))
			caps := mapper.Load{Markers: int64(limit), Bytes: mapper.DefaultBytes, OpenIntervals: 3}
			if held := s.Stats().Held; len(underWay) == 0 && !mapper.Within(held, caps) {
				t.Fatalf("%+v is held, past the caps", held)
			}
		}
		for _, request := range underWay {
			request.Abort()
		}
		s.after(2 * rigMaxOpen)
		equal(t, "held after max_open", s.Stats().Held, mapper.Load{})
		s.close(t)
		stats := s.Stats()
		equal(t, "markers taken", stats.Instants+stats.Intervals+stats.Starts+stats.Ends, int64(len(marks)))
	})
}
