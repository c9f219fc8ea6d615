package gotrace

import (
	"strings"

	"go.opentelemetry.io/otel/attribute"
	exptrace "golang.org/x/exp/trace"

	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/marker"
)

const (
	gcCategory = "GC"

	keySwept      = "go.sweep.swept"
	keyReclaimed  = "go.sweep.reclaimed"
	keySweepCount = "go.sweep.count"
	keySweepTime  = "go.sweep.duration"

	// These are the parser's names for a sweep's attributes.
	bytesSwept     = "bytes swept"
	bytesReclaimed = "bytes reclaimed"
)

var (
	sweptField     = marker.Field{Key: keySwept, Label: "Swept", Format: marker.FormatBytes}
	reclaimedField = marker.Field{Key: keyReclaimed, Label: "Reclaimed", Format: marker.FormatBytes}

	sweepSchema  = &marker.Schema{Type: TypeSweep, Fields: []marker.Field{sweptField, reclaimedField}}
	sweepsSchema = &marker.Schema{Type: TypeSweeps, Fields: []marker.Field{
		{Key: keySweepTime, Label: "Time spent sweeping", Format: marker.FormatDuration, InLabel: true},
		{Key: keySweepCount, Label: "Sweeps", Format: marker.FormatInteger},
		sweptField, reclaimedField,
	}}
	// rangeSchema is for the ranges that a later Go may add.
	rangeSchema = &marker.Schema{Type: "go.range"}
)

// beginRange opens a range. Each generation names again the ranges that are
// open, which is all that is seen of one that began before the trace.
func (c *converter) beginRange(e exptrace.Event) {
	r := e.Range()
	if _, open := c.ranges[r]; open && e.Kind() == exptrace.EventRangeActive {
		return
	}
	m := c.instant(e, r.Name, rangeSchema)
	m.Phase, m.Category = marker.Start, gcCategory
	if r.Scope.Kind == exptrace.ResourceGoroutine {
		m.Thread = goroutine(r.Scope.Goroutine())
	}
	switch reason, pause := strings.CutPrefix(r.Name, "stop-the-world ("); {
	case pause:
		inside.DescribePause(&m, strings.TrimSuffix(reason, ")"))
	case r.Name == inside.NameAssist:
		m.Schema = inside.AssistSchema
	case r.Name == "GC incremental sweep":
		m.Schema, m.Stack = sweepSchema, ""
	case r.Name == inside.NameMark:
		m.Schema, m.Thread, m.Async = inside.MarkSchema, GCThread, true
	}
	if open := c.regions[exptrace.GoID(m.Thread.ID)]; len(open) > 0 {
		c.place(&m, open[len(open)-1].task)
	}
	if e.Kind() != exptrace.EventRangeBegin {
		m.Start = c.first
		m.Fields = append(m.Fields, attribute.Bool(marker.KeyStartUnknown, true))
	}
	if earlier := c.ranges[r]; earlier != nil {
		c.ready = append(c.ready, *earlier)
	}
	c.ranges[r] = &m
}

func (c *converter) endRange(e exptrace.Event) {
	r := e.Range()
	if _, open := c.ranges[r]; !open {
		c.beginRange(e)
	}
	m := c.ranges[r]
	delete(c.ranges, r)
	m.Phase, m.End = marker.Interval, int64(e.Time())
	m.Fields = appendUnknown(m.Fields, e.RangeAttributes())
	switch m.Schema {
	case sweepSchema:
		c.sweeps.add(m, e.RangeAttributes())
	case inside.MarkSchema:
		// A cycle finishes the sweeping of the one before as it starts.
		c.sumSweeps()
	}
	c.ready = append(c.ready, *m)
}

// appendUnknown appends, as text, the attributes that a later Go may give a range.
func appendUnknown(dst []attribute.KeyValue, attrs []exptrace.RangeAttribute) []attribute.KeyValue {
	for _, a := range attrs {
		if a.Name != bytesSwept && a.Name != bytesReclaimed {
			dst = append(dst, attribute.String(a.Name, a.Value.String()))
		}
	}
	return dst
}

// sweeps adds up the sweeps since the last mark phase.
type sweeps struct {
	start, end                        int64
	count, duration, swept, reclaimed int64
}

// add counts the sweep m, and gives it its fields.
func (s *sweeps) add(m *marker.Marker, attrs []exptrace.RangeAttribute) {
	if s.count == 0 || m.Start < s.start {
		s.start = m.Start
	}
	s.end = m.End
	s.count++
	s.duration += m.End - m.Start
	for _, a := range attrs {
		switch a.Name {
		case bytesSwept:
			s.swept += int64(a.Value.Uint64())
			m.Fields = append(m.Fields, attribute.Int64(keySwept, int64(a.Value.Uint64())))
		case bytesReclaimed:
			s.reclaimed += int64(a.Value.Uint64())
			m.Fields = append(m.Fields, attribute.Int64(keyReclaimed, int64(a.Value.Uint64())))
		}
	}
}

// sumSweeps adds the marker for the sum of the sweeps so far.
func (c *converter) sumSweeps() {
	s := c.sweeps
	if s.count == 0 {
		return
	}
	c.sweeps = sweeps{}
	c.ready = append(c.ready, marker.Marker{
		Name: "GC sweep phase", Category: gcCategory, Schema: sweepsSchema, Thread: GCThread,
		Phase: marker.Interval, Start: s.start, End: s.end, Async: true,
		Fields: []attribute.KeyValue{
			attribute.Int64(keySweepTime, s.duration), attribute.Int64(keySweepCount, s.count),
			attribute.Int64(keySwept, s.swept), attribute.Int64(keyReclaimed, s.reclaimed),
		},
	})
}
