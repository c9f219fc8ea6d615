package slowphase

import (
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/glob"
	"github.com/spanmark/spanmark/marker"
)

// How Firefox's collections arrive. Durations are nanoseconds, and the rest of
// a phase's key is its dotted path.
const (
	typeSlice   = "GCSlice"
	typeMajor   = "GCMajor"
	keyBudget   = "firefox.gc.budget"
	keyPause    = "firefox.gc.pause"
	slicePhases = "firefox.gc.phase."
	majorPhases = "firefox.gc.total."
)

// A collection is a slice or a whole major collection.
type collection struct {
	budget, pause time.Duration
	phases        []timedPath
}

// A timedPath is a phase, with the time of those below it.
type timedPath struct {
	path string
	time time.Duration
}

func collectionOf(s spantree.Span) (c collection, ok bool) {
	prefix := slicePhases
	switch typ, _ := s.Attributes().Get(marker.KeyType); typ.Str() {
	case typeSlice:
	case typeMajor:
		prefix = majorPhases
	default:
		return c, false
	}
	for key, v := range s.Attributes().All() {
		c.set(prefix, key, v.Int())
	}
	return c, len(c.phases) > 0
}

func (c *collection) set(prefix, key string, nanos int64) {
	d := time.Duration(max(nanos, 0))
	switch path, isPhase := strings.CutPrefix(key, prefix); {
	case key == keyBudget:
		c.budget = d
	case key == keyPause:
		c.pause = d
	case isPhase:
		c.phases = append(c.phases, timedPath{path, d})
	}
}

// long is SpiderMonkey's test. A slice aims to use all its budget, so a small
// overrun is normal.
func (c collection) long() bool {
	const slack = 5 * time.Millisecond
	return c.budget > 0 && len(c.phases) > 0 && c.pause-c.budget > min(slack, c.budget/2)
}

// blame gives a tie to the phase that ran first. Firefox rounds to microseconds,
// and a slice may list only phases that took none.
func (c collection) blame(excluded func(string) bool) Blame {
	self := make(map[string]time.Duration, len(c.phases))
	for _, p := range c.phases {
		// The minor collection that opens a major one has a name of its own, and competes.
		if top, _, _ := strings.Cut(p.path, "."); top == "minor_gc" || top == "evict_nursery" {
			continue
		}
		parent, kind := splitPath(p.path)
		_, parentKind := splitPath(parent)
		self[kind] += p.time
		self[parentKind] -= p.time
	}
	winner := Blame{Phase: Unattributed, Time: -1}
	for _, p := range c.phases {
		_, kind := splitPath(p.path)
		if d, competes := self[kind]; competes && d > winner.Time && !excluded(kind) {
			winner = Blame{Phase: kind, Time: d}
		}
	}
	winner.Time = max(winner.Time, 0)
	return winner
}

func splitPath(path string) (parent, kind string) {
	i := strings.LastIndexByte(path, '.')
	return path[:max(i, 0)], path[i+1:]
}

// AppendSliceVerdict takes the fields of a Firefox GC slice, and adds the
// verdict if the slice was long.
func AppendSliceVerdict(fields []attribute.KeyValue) []attribute.KeyValue {
	var c collection
	for _, f := range fields {
		if f.Value.Type() == attribute.INT64 {
			c.set(slicePhases, string(f.Key), f.Value.AsInt64())
		}
	}
	if !c.long() {
		return fields
	}
	b := c.blame(glob.Any())
	return append(fields, attribute.String(KeyPhase, b.Phase), attribute.Float64(KeyDuration, b.Time.Seconds()))
}
