// Package jfrtest judges markers by what the JDK's jfr tool prints for the same
// recording.
package jfrtest

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/marker"
)

// Counts returns the number of events of each type in the output of jfr summary.
func Counts(summary string) map[string]int {
	counts := map[string]int{}
	for _, row := range regexp.MustCompile(`(?m)^ (\S+) +([1-9]\d*) +\d+\s*$`).FindAllStringSubmatch(summary, -1) {
		if name := row[1]; name != "jdk.Metadata" && !strings.EqualFold(name, "jdk.Checkpoint") {
			counts[name], _ = strconv.Atoi(row[2]) // The pattern admits only digits.
		}
	}
	return counts
}

// A Comparison holds what may differ between the tool and the reader.
type Comparison struct {
	// StackDepth is the tool's --stack-depth.
	StackDepth int
	// Jitter is how many nanoseconds a time may be off.
	Jitter int64
}

// Jitter returns by how many nanoseconds the chunks of an intact recording
// disagree on the wall clock. The tool of JDK 25 keeps the first chunk's clock, as
// the reader does; older ones change to that of a chunk with new metadata.
func Jitter(recording []byte) int64 {
	var origins []int64
	for b := recording; len(b) > 0; b = b[binary.BigEndian.Uint64(b[8:]):] {
		nanos := binary.BigEndian.Uint64(b[32:])
		ticks, frequency := binary.BigEndian.Uint64(b[48:]), binary.BigEndian.Uint64(b[56:])
		origins = append(origins, int64(nanos)-int64(float64(ticks)/(float64(frequency)/1e9)))
	}
	const rounding = 2
	return slices.Max(origins) - slices.Min(origins) + rounding
}

// Check fails the test unless the markers are the events of jfr print --json,
// one for one and field for field.
func (c Comparison) Check(tb testing.TB, printed io.Reader, markers []marker.Marker) {
	tb.Helper()
	var doc struct {
		Recording struct{ Events []printedEvent }
	}
	dec := json.NewDecoder(printed)
	dec.UseNumber()
	if err := dec.Decode(&doc); err != nil || len(doc.Recording.Events) == 0 {
		tb.Fatalf("no events in the output of jfr print: %v", err)
	}
	var want, got []row
	for _, e := range doc.Recording.Events {
		want = append(want, e.row())
	}
	for i := range markers {
		got = append(got, c.row(&markers[i]))
	}
	if len(got) != len(want) {
		tb.Errorf("got %d markers, want %d", len(got), len(want))
	}
	slices.SortFunc(want, compareRows)
	slices.SortFunc(got, compareRows)
	for i := range min(len(got), len(want)) {
		near := func(a, b int64) bool { return max(a, b)-min(a, b) <= c.Jitter }
		if got[i].text != want[i].text || !slices.EqualFunc(got[i].times, want[i].times, near) {
			tb.Fatalf("event %d in sorted order:\n got %v\nwant %v", i, got[i], want[i])
		}
	}
}

// A row is an event in a form that both sides can be brought to.
type row struct {
	text  string
	times []int64
}

func compareRows(a, b row) int {
	return cmp.Or(strings.Compare(a.text, b.text), slices.Compare(a.times, b.times))
}

// fields holds an event's values by key, as text or as an instant.
type fields struct {
	texts map[string]string
	times map[string]int64
}

func newFields() fields { return fields{map[string]string{}, map[string]int64{}} }

func (f fields) row(eventType string) row {
	text := []string{eventType}
	for _, key := range slices.Sorted(maps.Keys(f.texts)) {
		text = append(text, key+"="+strconv.Quote(f.texts[key]))
	}
	var times []int64
	for _, key := range slices.Sorted(maps.Keys(f.times)) {
		text, times = append(text, key), append(times, f.times[key])
	}
	return row{strings.Join(text, " "), times}
}

// number spells a number alike whether or not the tool knows that it is
// unsigned, which it does since JDK 21.
func number(s string) string {
	if s == "-1000" { // Up to JDK 17, "forever" in microseconds overflows to this.
		return strconv.FormatInt(math.MaxInt64, 10)
	}
	if n, err := strconv.ParseUint(s, 10, 64); err == nil && n>>31 == 1 {
		return strconv.Itoa(int(int32(n)))
	} else if err == nil {
		return strconv.FormatInt(int64(n), 10)
	}
	if x, err := strconv.ParseFloat(s, 64); err == nil && strings.ContainsAny(s, ".eE") {
		return strconv.FormatFloat(x, 'e', -1, 64)
	}
	return s
}

func (c Comparison) row(m *marker.Marker) row {
	f := newFields()
	f.times["startTime"], f.times["endTime"] = m.Start, max(m.Start, m.End)
	f.texts["thread"] = fmt.Sprint(m.Thread.ID, " ", m.Thread.Name)
	var frames []string
	for _, frame := range marker.ParseStack(m.Stack) {
		frames = append(frames, fmt.Sprint(frame.Function, ":", frame.Line))
	}
	f.texts["stack"] = strings.Join(frames[:min(len(frames), c.StackDepth)], " ")

	formats := map[string]marker.Format{}
	for _, field := range m.Schema.Fields {
		formats[field.Key] = field.Format
	}
	for _, kv := range m.Fields {
		key, v := string(kv.Key), kv.Value
		entity, isID := strings.CutSuffix(key, ".id")
		switch {
		case isID && formats[strings.TrimSuffix(entity, ".parent")] == marker.FormatEntity:
			// The tool prints no ids of constants.
		case key == marker.KeySampleWeight || key == marker.KeySampleCount:
			// These are no fields of the recording.
		case formats[key] == marker.FormatTime:
			f.times[key] = v.AsInt64()
		case v.Type() == attribute.FLOAT64:
			if x := v.AsFloat64(); !math.IsNaN(x) && !math.IsInf(x, 0) { // The tool prints these as null.
				f.texts[key] = strconv.FormatFloat(x, 'e', -1, 64)
			}
		default:
			f.texts[key] = number(v.String())
		}
	}
	return f.row(m.Schema.Type)
}
