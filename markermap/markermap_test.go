package markermap

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/marker"
)

func ordinarySpan() ptrace.Traces {
	td := ptrace.NewTraces()
	span := td.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty()
	span.SetTraceID([16]byte{1})
	span.SetSpanID([8]byte{2})
	span.SetEndTimestamp(10)
	return td
}

var underOrdinarySpan = marker.Marker{Name: "miss", Start: 5, Trace: [16]byte{1}, Parent: [8]byte{2}}

// eventCounts returns an emit that notes how many events each span has.
func eventCounts(counts *[]int) func(ptrace.Traces) {
	return func(td ptrace.Traces) {
		for span := range otlpdata.Spans(td) {
			*counts = append(*counts, span.Events().Len())
		}
	}
}

func TestFileGivesASpanTheInstantsThatFollowIt(t *testing.T) {
	var counts []int
	f := NewFile(FileOptions{}, func(td ptrace.Traces) error {
		eventCounts(&counts)(td)
		return nil
	})
	for _, err := range []error{f.AddTraces(ordinarySpan()), f.Add(&underOrdinarySpan), f.Finish()} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if !reflect.DeepEqual(counts, []int{1}) {
		t.Errorf("the spans have %v events, want one span with one", counts)
	}
}

func TestStreamEmitsAnOrdinarySpanAtOnceWithItsEvents(t *testing.T) {
	var counts []int
	s := NewStream(StreamOptions{}, eventCounts(&counts))
	s.Add(&underOrdinarySpan, time.Now())
	s.AddTraces(ordinarySpan(), time.Now())
	if stats := s.Stats(); !reflect.DeepEqual(counts, []int{1}) || stats.Held != 0 {
		t.Errorf(
			"the spans have %v events and %d markers are held, want one span with one, and none",
			counts,
			stats.Held,
		)
	}
}

func TestALimitNamesItsOption(t *testing.T) {
	for option, opt := range map[string]FileOptions{
		"FileOptions.MaxMarkers":       {MaxMarkers: 1},
		"FileOptions.MaxOpenIntervals": {MaxOpenIntervals: 1},
	} {
		f, start := NewFile(opt, nil), &marker.Marker{Phase: marker.Start, Start: 1}
		if err := f.Add(start); err != nil {
			t.Fatal(err)
		}
		if err := f.Add(start); err == nil || !strings.Contains(err.Error(), option) {
			t.Errorf("got the error %v, want one that names %s", err, option)
		}
	}
}

func TestStatsHasEachOfTheMappersCounts(t *testing.T) {
	var in mapper.Stats
	for field, value := range reflect.ValueOf(&in).Elem().Fields() {
		if value.CanInt() {
			value.SetInt(int64(field.Index[0] + 1))
		}
	}
	out := reflect.ValueOf(statsOf(in))
	for field, value := range reflect.ValueOf(in).Fields() {
		if field.Name == "Delivered" { // This package has no way to add a delivered marker.
			continue
		}
		if got := out.FieldByName(field.Name); value.CanInt() && (!got.IsValid() || got.Int() != value.Int()) {
			t.Errorf("%s is %v, want %v", field.Name, got, value)
		}
	}
}
