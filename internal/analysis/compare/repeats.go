package compare

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/marker"
)

// A Repeat is a call that one span makes again and again, each time after the last has ended.
type Repeat struct {
	Path *Path
	// IsRetry says that each call but the last had failed. Otherwise they are at least [leastInARow].
	IsRetry bool
	// Requests counts those that have it. Most is the most calls in a row, which Example makes.
	Requests, Most int
	Example        *Request
	// Cost is the time that would be saved if one call did, summed over the requests.
	Cost time.Duration

	last *Request
}

// leastInARow is how many calls it takes to count as a loop that one call could replace.
const leastInARow = 5

// Repeats returns the dearest first. Only traces have any, since on a thread all is in a row.
func Repeats(s *Side) []Repeat {
	finder := repeatFinder{Side: s, found: map[repeatKey]*Repeat{}}
	for i := range s.requests {
		finder.request = &s.requests[i]
		if finder.request.Trace.Root().IsSynthetic() {
			continue
		}
		for parent := range s.spansOf(finder.request) {
			if parent.Descendants() > 1 {
				finder.searchChildren(parent)
			}
		}
	}
	var repeats []Repeat
	for _, r := range finder.inOrder {
		repeats = append(repeats, *r)
	}
	slices.SortStableFunc(repeats, func(a, b Repeat) int { return cmp.Compare(b.Cost, a.Cost) })
	return repeats
}

type repeatKey struct {
	path    *Path
	isRetry bool
}

type repeatFinder struct {
	*Side
	request  *Request
	found    map[repeatKey]*Repeat
	inOrder  []*Repeat
	children []spantree.Span
}

func (f *repeatFinder) searchChildren(parent spantree.Span) {
	f.children = f.children[:0]
	for child := range parent.Children() {
		if f.pathOf[child.Index()] != nil && !child.Detached() {
			f.children = append(f.children, child)
		}
	}
	// An attempt that failed may never have reached a callee, so the names alone make the groups.
	byName := func(a, b spantree.Span) int { return nameOf(a).Compare(nameOf(b)) }
	slices.SortStableFunc(f.children, byName)
	for rest := f.children; len(rest) > 0; {
		n := 1
		for n < len(rest) && byName(rest[0], rest[n]) == 0 {
			n++
		}
		if n > 1 && isCall(rest[0]) {
			f.searchLoops(f.takeRetries(rest[:n]))
		}
		rest = rest[n:]
	}
}

// isCall is false for what a tracer of functions or the runtime has recorded.
func isCall(s spantree.Span) bool {
	markerType, _ := s.Attributes().Get(marker.KeyType)
	return markerType.Str() != "function" && !strings.HasPrefix(markerType.Str(), "go.")
}

func follows(next, previous spantree.Span) bool {
	return next.Interval().Start >= previous.Interval().End
}

// takeRetries notes the retries among calls of one name, and returns the calls less the attempts that were repeated.
func (f *repeatFinder) takeRetries(calls []spantree.Span) []spantree.Span {
	left, first := calls[:0], 0
	var began int64
	for i, call := range calls {
		if i == first {
			began = call.Interval().Start
		}
		if i+1 < len(calls) && call.Failed() && follows(calls[i+1], call) && f.isSameCall(call, calls[i+1]) {
			continue
		}
		if i > first {
			f.note(call, true, i-first+1, time.Duration(call.Interval().Start-began))
		}
		left, first = append(left, call), i+1
	}
	return left
}

func (f *repeatFinder) isSameCall(failed, next spantree.Span) bool {
	a, b := f.pathOf[failed.Index()], f.pathOf[next.Index()]
	return a == b || !a.IsEdge() || !b.IsEdge()
}

// searchLoops takes calls of one name, and looks at those of each callee.
func (f *repeatFinder) searchLoops(calls []spantree.Span) {
	if len(calls) < leastInARow {
		return
	}
	type loop struct {
		last           spantree.Span
		calls          int
		total, longest time.Duration
	}
	loops := map[*Path]*loop{}
	var inOrder []*loop
	for _, call := range calls {
		path := f.pathOf[call.Index()]
		l := loops[path]
		if l == nil {
			l = new(loop)
			loops[path], inOrder = l, append(inOrder, l)
		} else if !follows(call, l.last) {
			l.calls = -len(calls) // They are already made side by side.
		}
		l.last, l.calls = call, l.calls+1
		l.total, l.longest = spantree.Add(l.total, call.Duration()), max(l.longest, call.Duration())
	}
	for _, l := range inOrder {
		if l.calls >= leastInARow {
			f.note(l.last, false, l.calls, l.total-l.longest)
		}
	}
}

func (f *repeatFinder) note(call spantree.Span, isRetry bool, calls int, cost time.Duration) {
	key := repeatKey{f.pathOf[call.Index()], isRetry}
	r := f.found[key]
	if r == nil {
		r = &Repeat{Path: key.path, IsRetry: isRetry}
		f.found[key], f.inOrder = r, append(f.inOrder, r)
	}
	if r.last != f.request {
		r.Requests++
		r.last = f.request
	}
	if calls > r.Most {
		r.Most, r.Example = calls, f.request
	}
	r.Cost = spantree.Add(r.Cost, cost)
}
