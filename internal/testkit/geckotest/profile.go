// Package geckotest loads a processed Gecko profile for tests, and checks what
// the Firefox Profiler takes on trust: lengths, indexes, and the types of
// markers' fields. It shares no code with the writer.
package geckotest

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Profile is a profile in the processed format, version 70.
type Profile struct {
	Meta     Meta
	Threads  []Thread
	Counters []Counter
	Shared   struct {
		StringArray                                               []string
		StackTable, FrameTable, FuncTable, ResourceTable, Sources Table
		NativeSymbols, SourceLocationTable                        Table
	}
}

// Meta is a profile's metadata.
type Meta struct {
	Product                                       string
	PreprocessedProfileVersion                    int
	StartTime                                     int64
	ProfilingStartTime, ProfilingEndTime          float64
	InitialVisibleThreads, InitialSelectedThreads []int
	Categories                                    []Category
	MarkerSchema                                  []Schema
}

// A Category is a name and a colour.
type Category struct{ Name, Color string }

// A Schema describes a marker type.
type Schema struct {
	Name, ChartLabel string
	Display          []string
	Fields           []Field
	Graphs           []struct{ Key, Type string }
}

// A Field describes one value of a marker's data.
type Field struct {
	Key, Label string
	Format     any
	Hidden     bool
}

// A Table has columns of one length.
type Table struct {
	Length     int
	WeightType string
	Columns    map[string][]any `json:",embed"`
}

// Int returns a cell that holds a whole number, or -1 for null.
func (t Table) Int(column string, row int) int {
	if n, ok := t.Columns[column][row].(float64); ok {
		return int(n)
	}
	return -1
}

// Time returns a cell that holds milliseconds.
func (t Table) Time(column string, row int) time.Duration {
	millis, _ := t.Columns[column][row].(float64)
	return time.Duration(math.Round(millis * 1e6))
}

// A Thread is a track with samples and markers.
type Thread struct {
	Name, ProcessName, Pid string
	Tid                    int
	IsMainThread           bool
	Samples, Markers       Table
}

// Data returns a marker's data.
func (t Thread) Data(row int) map[string]any {
	data, _ := t.Markers.Columns["data"][row].(map[string]any)
	return data
}

// A Counter is a track of changes to a number.
type Counter struct {
	Name, Pid       string
	MainThreadIndex int
	Samples         Table
}

// Load parses a gzipped profile, and returns an error unless it is valid.
func Load(zipped []byte) (*Profile, error) {
	r, err := gzip.NewReader(bytes.NewReader(zipped))
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	if !jsontext.Value(text).IsValid() {
		return nil, fmt.Errorf("not strict JSON: %w", json.Unmarshal(text, new(any)))
	}
	p := &Profile{}
	if err := json.Unmarshal(text, p, json.MatchCaseInsensitiveNames(true)); err != nil {
		return nil, err
	}
	return p, p.validate()
}

// Path names the frames of a stack, outermost first, as "resource!function".
func (p *Profile) Path(stack int) string {
	var names []string
	for s := &p.Shared; stack >= 0; {
		function := s.FrameTable.Int("func", s.StackTable.Int("frame", stack))
		name := s.StringArray[s.FuncTable.Int("name", function)]
		if resource := s.FuncTable.Int("resource", function); resource >= 0 {
			name = s.StringArray[s.ResourceTable.Int("name", resource)] + "!" + name
		}
		names = append(names, name)
		offset := s.StackTable.Int("prefixOffset", stack)
		if offset == 0 {
			break
		}
		stack -= offset
	}
	slices.Reverse(names)
	return strings.Join(names, " > ")
}

// SelfTimes adds up a thread's weights by [Profile.Path].
func (p *Profile) SelfTimes(t Thread) map[string]time.Duration {
	times := map[string]time.Duration{}
	for i := range t.Samples.Length {
		if weight := t.Samples.Time("weight", i); weight > 0 {
			times[p.Path(t.Samples.Int("stack", i))] += weight
		}
	}
	return times
}
