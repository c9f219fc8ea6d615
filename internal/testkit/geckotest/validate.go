package geckotest

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
)

var (
	frameColors = strings.Fields("transparent purple green orange yellow lightblue blue brown " +
		"magenta red lightred darkgrey grey")
	markerColors = strings.Fields("blue green grey ink magenta orange purple red teal yellow")
	numeric      = strings.Fields("duration time seconds milliseconds microseconds nanoseconds " +
		"bytes percentage integer decimal")
	// What the viewer can fill in: a key without dots, or a choice by one.
	placeholder = regexp.MustCompile(`\{marker\.data\.\w+( \? '[^']*' : '[^']*')?\}`)
)

type validator struct {
	*Profile
	faults []error
}

func (v *validator) require(ok bool, format string, args ...any) {
	if !ok && len(v.faults) < 10 {
		v.faults = append(v.faults, fmt.Errorf(format, args...))
	}
}

func (p *Profile) validate() error {
	v := &validator{Profile: p}
	// Each step relies on those before it.
	for _, step := range []func(){v.checkShapes, v.checkShared, v.checkMeta, v.checkThreads, v.checkCounters} {
		if step(); len(v.faults) > 0 {
			break
		}
	}
	return errors.Join(v.faults...)
}

func (v *validator) shape(name string, t Table, columns string) {
	want := strings.Fields(columns)
	slices.Sort(want)
	got := slices.Sorted(maps.Keys(t.Columns))
	v.require(slices.Equal(got, want), "%s has the columns %v, want %v", name, got, want)
	for column, cells := range t.Columns {
		v.require(len(cells) == t.Length, "%s.%s has %d rows, want %d", name, column, len(cells), t.Length)
	}
}

func (v *validator) checkShapes() {
	s := &v.Shared
	v.shape("stackTable", s.StackTable, "frame prefixOffset")
	v.shape("frameTable", s.FrameTable,
		"address lib inlineDepth category subcategory func nativeSymbol innerWindowID line column originalLocation")
	v.shape("funcTable", s.FuncTable,
		"name isJS relevantForJS resource source lineNumber columnNumber originalLocation")
	v.shape("resourceTable", s.ResourceTable, "name host type")
	v.shape("sources", s.Sources, "id filename startLine startColumn sourceMapURL content")
	v.shape("nativeSymbols", s.NativeSymbols, "libIndex address name functionSize")
	v.shape("sourceLocationTable", s.SourceLocationTable, "source line column")
	for _, t := range v.Threads {
		v.shape("samples", t.Samples, "timeDeltas stack weight")
		v.shape("markers", t.Markers, "name startTime endTime phase category data")
	}
	for _, c := range v.Counters {
		v.shape("counter", c.Samples, "time count")
	}
}

// indexes checks that each cell is below limit, or is one of the values for none.
func (v *validator) indexes(t Table, column string, limit int, none ...any) {
	for i, cell := range t.Columns[column] {
		v.require(isIndex(cell, limit) || slices.Contains(none, cell),
			"%s[%d] is %v, want an index below %d", column, i, cell, limit)
	}
}

func isIndex(cell any, limit int) bool {
	n, ok := cell.(float64)
	return ok && n == math.Trunc(n) && n >= 0 && n < float64(limit)
}

func (v *validator) checkShared() {
	s, strs := &v.Shared, len(v.Shared.StringArray)
	v.indexes(s.StackTable, "frame", s.FrameTable.Length)
	for i, offset := range s.StackTable.Columns["prefixOffset"] {
		v.require(isIndex(offset, i+1), "stack %d has the prefix offset %v", i, offset)
	}
	v.indexes(s.FrameTable, "func", s.FuncTable.Length)
	v.indexes(s.FrameTable, "category", min(len(v.Meta.Categories), 256)) // It is kept in a byte.
	v.indexes(s.FuncTable, "name", strs)
	v.indexes(s.FuncTable, "resource", s.ResourceTable.Length, -1.0)
	v.indexes(s.FuncTable, "source", s.Sources.Length, nil)
	v.indexes(s.ResourceTable, "name", strs)
	v.indexes(s.Sources, "filename", strs)
}

func (v *validator) checkMeta() {
	m := &v.Meta
	v.require(m.PreprocessedProfileVersion == 70, "version %d", m.PreprocessedProfileVersion)
	isGrey := func(c Category) bool { return c.Color == "grey" }
	v.require(slices.ContainsFunc(m.Categories, isGrey), "no category is grey")
	for _, c := range m.Categories {
		v.require(slices.Contains(frameColors, c.Color), "category %q is %q", c.Name, c.Color)
	}
	v.require(len(m.InitialSelectedThreads) == 1,
		"the threads %v are selected, and weights count only for one", m.InitialSelectedThreads)
	for _, i := range m.InitialSelectedThreads {
		v.require(slices.Contains(m.InitialVisibleThreads, i), "thread %d is selected and hidden", i)
	}
	for place, i := range m.InitialVisibleThreads {
		v.require(i >= 0 && i < len(v.Threads), "thread %d does not exist", i)
		v.require(i == place, "thread %d would move in a copy without the hidden threads", i)
	}
	names := map[string]bool{"Network": true, "IPC": true, "Jank": true}
	for _, s := range m.MarkerSchema {
		v.require(!names[s.Name], "the marker type %q is taken", s.Name)
		names[s.Name] = true
		unfilled := placeholder.ReplaceAllString(s.ChartLabel, "")
		v.require(!strings.ContainsAny(unfilled, "{}"), "the label %q cannot be filled in", s.ChartLabel)
		keys := map[string]bool{"type": true, "cause": true, "innerWindowID": true, "threadId": true}
		for _, f := range s.Fields {
			v.require(!keys[f.Key], "the key %q of %q is taken", f.Key, s.Name)
			keys[f.Key] = true
		}
	}
}

func (v *validator) checkThreads() {
	tids, mains := map[int]bool{}, map[string]bool{}
	for _, t := range v.Threads {
		v.require(!tids[t.Tid], "two threads have the tid %d", t.Tid)
		v.require(t.IsMainThread != mains[t.Pid], "process %s does not begin with its one main thread", t.Pid)
		tids[t.Tid], mains[t.Pid] = true, true
		v.checkSamples(t.Samples)
		v.indexes(t.Markers, "name", len(v.Shared.StringArray))
		v.indexes(t.Markers, "category", len(v.Meta.Categories))
		for i := range t.Markers.Length {
			v.checkTimes(t.Markers, i)
			v.checkData(t.Data(i))
		}
	}
}

func (v *validator) checkSamples(t Table) {
	v.require(t.WeightType == "tracing-ms", "weights are %q", t.WeightType)
	v.indexes(t, "stack", v.Shared.StackTable.Length, nil)
	var now float64
	for i := range t.Length {
		delta, _ := t.Columns["timeDeltas"][i].(float64)
		now += delta
		v.require(delta >= 0 && now < v.Meta.ProfilingEndTime && now >= v.Meta.ProfilingStartTime,
			"sample %d is at %v, %v after the last", i, now, delta)
		weight := t.Time("weight", i)
		v.require(weight == 0 || weight > 0 && t.Int("stack", i) >= 0,
			"sample %d weighs %v with the stack %d", i, weight, t.Int("stack", i))
	}
}

func (v *validator) checkTimes(t Table, i int) {
	start, hasStart := t.Columns["startTime"][i].(float64)
	end, hasEnd := t.Columns["endTime"][i].(float64)
	phase := t.Int("phase", i)
	v.require(hasStart && start >= v.Meta.ProfilingStartTime && start < v.Meta.ProfilingEndTime,
		"marker %d starts at %v", i, start)
	v.require(phase == 0 && !hasEnd || phase == 1 && hasEnd && end >= start,
		"marker %d of phase %d runs from %v to %v", i, phase, start, end)
}

func (v *validator) checkData(data map[string]any) {
	i := slices.IndexFunc(v.Meta.MarkerSchema, func(s Schema) bool { return s.Name == data["type"] })
	if v.require(i >= 0, "the marker type %v has no schema", data["type"]); i < 0 {
		return
	}
	schema := v.Meta.MarkerSchema[i]
	for _, f := range schema.Fields {
		value, ok := data[f.Key]
		if ok && f.Format == "unique-string" {
			v.require(isIndex(value, len(v.Shared.StringArray)), "%s.%s is the string %v", schema.Name, f.Key, value)
		} else if ok {
			v.require(suits(value, f.Format), "%s.%s is %#v, which is no %v", schema.Name, f.Key, value, f.Format)
		}
	}
	for _, g := range schema.Graphs {
		value, ok := data[g.Key]
		v.require(!ok || suits(value, "decimal"), "the graph %s has the point %#v", g.Key, value)
	}
	if color, ok := data["color"].(string); ok {
		v.require(slices.Contains(markerColors, color), "a marker is %q", color)
	}
	if cause, ok := data["cause"].(map[string]any); ok {
		v.require(isIndex(cause["stack"], v.Shared.StackTable.Length), "a marker has the stack %v", cause["stack"])
	}
}

func suits(value, format any) bool {
	if table, ok := format.(map[string]any); ok {
		columns, _ := table["columns"].([]any)
		rows, ok := value.([]any)
		return ok && !slices.ContainsFunc(rows, func(row any) bool {
			cells, _ := row.([]any)
			notString := func(cell any) bool { return !suits(cell, "string") }
			return len(cells) != len(columns) || slices.ContainsFunc(cells, notString)
		})
	}
	name, _ := format.(string)
	switch value := value.(type) {
	case []any:
		return name == "list" && !slices.ContainsFunc(value, func(item any) bool { return !suits(item, "string") })
	case string:
		return name == "string" || name == "url" || name == "file-path" || name == "sanitized-string"
	case float64:
		return name == "string" || slices.Contains(numeric, name)
	case bool:
		return name == "string"
	default:
		return false
	}
}

func (v *validator) checkCounters() {
	for _, c := range v.Counters {
		v.require(c.MainThreadIndex < len(v.Threads) && v.Threads[c.MainThreadIndex].Pid == c.Pid,
			"%s is in no process", c.Name)
		var last float64
		for i, cell := range c.Samples.Columns["time"] {
			now, _ := cell.(float64)
			v.require(last <= now, "%s goes back in time at %d", c.Name, i)
			last = now
		}
	}
}
