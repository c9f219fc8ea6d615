package firefox

import (
	"math"
	"regexp"
	"sort"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/analysis/slowphase"
	"github.com/spanmark/spanmark/marker"
)

// Attributes of collections. Durations are nanoseconds. Slices, majors and
// minors keep their phases under different prefixes, so that a sum over one
// prefix counts no work twice.
const (
	gcPrefix           = "firefox.gc."
	slicePhasePrefix   = gcPrefix + "phase."
	majorPhasePrefix   = gcPrefix + "total."
	nurseryPhasePrefix = gcPrefix + "nursery.phase."
	keyBudget          = gcPrefix + "budget"
	keyRole            = gcPrefix + "role"
)

var (
	gcReason    = marker.Field{Key: gcPrefix + "reason", Label: "Reason", Format: marker.FormatString, InLabel: true}
	majorSchema = &marker.Schema{Type: "GCMajor", Fields: []marker.Field{
		gcReason,
		{Key: gcPrefix + "total_time", Label: "Total pause", Format: marker.FormatDuration},
		{Key: gcPrefix + "max_pause", Label: "Longest pause", Format: marker.FormatDuration},
		{Key: gcPrefix + "slices", Label: "Slices", Format: marker.FormatInteger},
		{Key: gcPrefix + "allocated_bytes", Label: "Heap before", Format: marker.FormatBytes},
		{Key: gcPrefix + "post_heap_size", Label: "Heap after", Format: marker.FormatBytes},
		{Key: gcPrefix + "mmu_20ms", Label: "Least use by the program in 20 ms", Format: marker.FormatPercentage},
		{Key: gcPrefix + "mmu_50ms", Label: "Least use by the program in 50 ms", Format: marker.FormatPercentage},
	}}
	sliceSchema = &marker.Schema{Type: "GCSlice", Fields: []marker.Field{
		gcReason,
		{Key: gcPrefix + "pause", Label: "Pause", Format: marker.FormatDuration},
		{Key: keyBudget, Label: "Budget", Format: marker.FormatDuration},
	}}
	minorSchema = &marker.Schema{Type: "GCMinor", Fields: []marker.Field{
		gcReason,
		{Key: gcPrefix + "bytes_used", Label: "Nursery used", Format: marker.FormatBytes},
		{Key: gcPrefix + "bytes_tenured", Label: "Tenured", Format: marker.FormatBytes},
	}}
)

// relateCollections makes one tree of each major collection. Its children are
// its slices and the minor collections between them. A minor collection that
// runs in a slice is that slice's child alone.
func (t *timeline) relateCollections() {
	for _, tr := range t.tracks {
		var majors, slices []*event
		byNumber := map[float64]*event{}
		for e := range t.ofType(tr, majorSchema) {
			majors = append(majors, e)
			byNumber[t.numberIn(e.payload, "timings.major_gc_number")] = e
		}
		for e := range t.ofType(tr, sliceSchema) {
			slices = append(slices, e)
			// An aborted major has no number.
			major := byNumber[t.numberIn(e.payload, "timings.major_gc_number")]
			if major == nil {
				major = around(majors, e)
			}
			if major != nil {
				e.related().parent = t.idOf(major)
			}
		}
		opened := map[*event]bool{}
		for e := range t.ofType(tr, minorSchema) {
			role, parent := "alone", around(slices, e)
			switch {
			case parent != nil && !opened[parent] && t.evicts(parent):
				role, opened[parent] = "opens_major", true
			case parent != nil:
				role = "in_slice"
			default:
				parent = around(majors, e)
				if parent != nil {
					role = "between_slices"
				}
			}
			e.add(attribute.String(keyRole, role))
			if parent != nil {
				e.parent = t.idOf(parent)
			}
		}
	}
}

// around returns the interval that contains e, of some that are in order and do not overlap.
func around(intervals []*event, e *event) *event {
	i := sort.Search(len(intervals), func(i int) bool { return intervals[i].end >= e.end })
	if i < len(intervals) && intervals[i].phase == marker.Interval && intervals[i].start <= e.start {
		return intervals[i]
	}
	return nil
}

// evicts reports whether a slice emptied the nursery so that marking could begin.
func (t *timeline) evicts(slice *event) bool {
	_, raw := t.find(slice.payload, "timings.times.evict_nursery_for_major_gc")
	_, processed := t.find(slice.payload, "timings.phase_times.evict_nursery_for_major_gc")
	return raw || processed
}

// A gcKey is what a key of a collection's payload becomes.
type gcKey struct {
	key attribute.Key
	// nanos is the length of the field's unit, if it is a duration.
	nanos float64
}

type gcKeyOf struct {
	schema *marker.Schema
	key    word
}

// translateGCKey evens out the two formats: raw phases are in milliseconds under
// "times" or "totals", processed ones in microseconds under "phase_times".
func translateGCKey(schema *marker.Schema, key string) gcKey {
	key = strings.TrimPrefix(strings.TrimPrefix(key, "timings."), "nursery.")
	prefix := map[*marker.Schema]string{
		sliceSchema: slicePhasePrefix, majorSchema: majorPhasePrefix, minorSchema: nurseryPhasePrefix,
	}[schema]
	switch group, phase, _ := strings.Cut(key, "."); group {
	case "times", "totals":
		return gcKey{attribute.Key(prefix + phase), 1e6}
	case "phase_times":
		return gcKey{attribute.Key(prefix + phase), 1e3}
	case "pause", "max_pause", "total_time", "scc_sweep_total", "scc_sweep_max_pause":
		return gcKey{attribute.Key(gcPrefix + key), 1e6}
	case "budget":
		return gcKey{key: keyBudget + "_description"}
	default:
		return gcKey{key: attribute.Key(gcPrefix + key)}
	}
}

// timeBudget matches budgets such as "interruptible 5ms (idle)", but not "unlimited" or "work(1000)".
var timeBudget = regexp.MustCompile(`(\d{1,9}(?:\.\d+)?) ?ms\b`)

func (t *timeline) appendGCFields(
	dst []attribute.KeyValue, tr *track, schema *marker.Schema, pl *payload,
) []attribute.KeyValue {
	for _, f := range pl.fields {
		k, ok := t.gcKeys[gcKeyOf{schema, f.key}]
		if !ok {
			k = translateGCKey(schema, t.words[f.key])
			t.gcKeys[gcKeyOf{schema, f.key}] = k
		}
		value := t.valueOf(f)
		switch {
		case f.kind != numberField:
		case k.nanos != 0 && math.Abs(f.value) < maxMillis:
			value = attribute.Int64Value(int64(math.Round(f.value * k.nanos)))
		case strings.HasPrefix(string(k.key), gcPrefix+"mmu_"):
			if tr.raw {
				f.value /= 100
			}
			value = attribute.Float64Value(f.value)
		}
		dst = append(dst, attribute.KeyValue{Key: k.key, Value: value})
	}
	if m := timeBudget.FindStringSubmatch(t.textIn(pl, "timings.budget")); m != nil {
		millis, _ := strconv.ParseFloat(m[1], 64) // The pattern admits only numbers.
		dst = append(dst, attribute.Int64(keyBudget, int64(math.Round(millis*1e6))))
		dst = slowphase.AppendSliceVerdict(dst)
	}
	return dst
}
