package compare

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
)

// A Side is the requests of one tree.
type Side struct {
	Tree  *spantree.Tree
	paths *Paths
	// requests are in order of start.
	requests []Request
	// visits has a list for each path, in the order of the requests. It may be shorter than the paths.
	visits [][]visit
	// kinds has the numbers of each kind's requests, the quickest first.
	kinds map[*Path][]int32
	// pathOf has each span's, by its index. It is nil for one that is in no request, or is part of its parent.
	pathOf []*Path
}

// A Request is a trace or, in an input that has only threads, one of their outermost spans.
type Request struct {
	Root     spantree.Span
	Trace    spantree.Trace
	Duration time.Duration
	Failed   bool
	// spans is how many the request has, from the one with the index first on.
	first, spans int
	band         band
}

// spansOf yields a request's spans, each after its parent.
func (s *Side) spansOf(r *Request) iter.Seq[spantree.Span] {
	return func(yield func(spantree.Span) bool) {
		for i := r.first; i < r.first+r.spans; i++ {
			if s.pathOf[i] != nil && !yield(s.Tree.Span(i)) {
				return
			}
		}
	}
}

// A band says where among those of its kind a request's time lies. With few requests, one can be in both.
type band uint8

const (
	// typicalBand is the middle half.
	typicalBand band = 1 << iota
	// tailBand is the slowest twentieth.
	tailBand
)

// A visit is what one request did on one path.
type visit struct {
	request int32
	// parentCalls counts the request's spans on the parent's path, and failures the errors that began here.
	calls, parentCalls, failures int32
	// own is the spans' self time. critical is their part of the request's time, and inclusive
	// that with all below them.
	own, critical, inclusive time.Duration
}

// NewSide takes the requests of a tree. Sides that are to be compared share their paths.
func NewSide(tree *spantree.Tree, paths *Paths) *Side {
	s := &Side{Tree: tree, paths: paths, kinds: map[*Path][]int32{}, pathOf: make([]*Path, tree.Len())}
	s.findRequests()
	var visited []*Path
	for i := range s.requests {
		visited = s.addRequest(int32(i), visited[:0])
	}
	for _, numbers := range s.kinds {
		s.sortIntoBands(numbers)
	}
	return s
}

func nameOf(s spantree.Span) Name { return Name{s.Service(), s.Name()} }

func (s *Side) findRequests() {
	for _, trace := range s.Tree.Traces() {
		if trace.Root().IsSynthetic() {
			continue
		}
		for first := range trace.Spans() {
			r := Request{Root: trace.Root(), Trace: trace, Duration: trace.Duration(), Failed: trace.Failed()}
			r.first, r.spans = first.Index(), trace.Len()
			s.requests = append(s.requests, r)
			break
		}
	}
	if len(s.requests) > 0 {
		return
	}
	for _, track := range s.Tree.Traces() {
		for top := range track.Root().Children() {
			if !top.IsSynthetic() && !top.IsPartOfParent() {
				r := Request{Root: top, Trace: track, Duration: top.Duration(), Failed: top.Failed()}
				r.first, r.spans = top.Index(), 1+top.Descendants()
				s.requests = append(s.requests, r)
			}
		}
	}
}

// addRequest adds the visits of a request. visited is memory to use, and is returned.
func (s *Side) addRequest(number int32, visited []*Path) []*Path {
	r := &s.requests[number]
	kind := s.paths.below(nil, Step{Name: nameOf(r.Root)})
	s.kinds[kind] = append(s.kinds[kind], number)
	call := func(p *Path) *visit {
		v, isNew := s.visitOf(p, number)
		if isNew {
			visited = append(visited, p)
		}
		v.calls++
		return v
	}
	call(kind)
	for i := r.first; i < r.first+r.spans; i++ {
		span := s.Tree.Span(i)
		if span.IsPartOfParent() {
			continue
		}
		step, failedBelow := stepOf(span)
		path, v := kind, s.lastVisit(kind)
		if span != r.Root || step.IsEdge() { // A root that only calls has its time on a path of its own.
			path = s.paths.below(s.parentPath(span, kind), step)
			v = call(path)
		}
		s.pathOf[i] = path
		v.own = spantree.Add(v.own, span.OwnTime())
		v.critical = spantree.Add(v.critical, span.OwnCriticalTime())
		if span.Failed() && !failedBelow {
			v.failures++
		}
	}
	for _, p := range slices.Backward(visited) {
		v := s.lastVisit(p)
		v.inclusive = spantree.Add(v.inclusive, v.critical)
		if p.Parent != nil {
			parent := s.lastVisit(p.Parent)
			parent.inclusive = spantree.Add(parent.inclusive, v.inclusive)
			v.parentCalls = parent.calls
		}
	}
	return visited
}

// parentPath puts a span whose parent is not in the request directly under the kind.
func (s *Side) parentPath(span spantree.Span, kind *Path) *Path {
	if parent, hasParent := span.Parent(); hasParent && s.pathOf[parent.Index()] != nil {
		return s.pathOf[parent.Index()]
	}
	return kind
}

// stepOf also reports whether a child has failed. Many traces have no kinds of span, so a span
// counts as a call if it lies inside its own service and all its children outside.
func stepOf(span spantree.Span) (step Step, failedBelow bool) {
	step.Name = nameOf(span)
	parent, hasParent := span.Parent()
	isCall := span.Kind() == ptrace.SpanKindClient ||
		span.Kind() != ptrace.SpanKindServer && hasParent && parent.Service() == step.Service
	var callee Name
	for child := range span.Children() {
		failedBelow = failedBelow || child.Failed()
		if child.IsPartOfParent() || child.Detached() {
			continue
		}
		isCall = isCall && (child.Service() != step.Service || child.Kind() == ptrace.SpanKindServer)
		if callee == (Name{}) {
			callee = nameOf(child)
		}
	}
	if isCall {
		step.Callee = callee
	}
	return step, failedBelow
}

func (s *Side) visitOf(p *Path, request int32) (v *visit, isNew bool) {
	if missing := p.index + 1 - len(s.visits); missing > 0 {
		s.visits = append(s.visits, make([][]visit, missing)...)
	}
	list := s.visits[p.index]
	isNew = len(list) == 0 || list[len(list)-1].request != request
	if isNew {
		s.visits[p.index] = append(list, visit{request: request})
	}
	return s.lastVisit(p), isNew
}

func (s *Side) lastVisit(p *Path) *visit {
	list := s.visits[p.index]
	return &list[len(list)-1]
}

func (s *Side) visitsOf(p *Path) []visit {
	if p.index >= len(s.visits) {
		return nil
	}
	return s.visits[p.index]
}

func (s *Side) sortByDuration(numbers []int32) {
	slices.SortStableFunc(numbers, func(a, b int32) int {
		return cmp.Compare(s.requests[a].Duration, s.requests[b].Duration)
	})
}

func (s *Side) sortIntoBands(numbers []int32) {
	s.sortByDuration(numbers)
	for _, number := range typicalOf(numbers) {
		s.requests[number].band |= typicalBand
	}
	for _, number := range tailOf(numbers) {
		s.requests[number].band |= tailBand
	}
}

func typicalOf(sorted []int32) []int32 { return sorted[len(sorted)/4 : len(sorted)-len(sorted)/4] }

func tailOf(sorted []int32) []int32 { return sorted[len(sorted)*19/20:] }

// Requests returns those of a kind, the quickest first.
func (s *Side) Requests(kind *Path) []Request {
	requests := make([]Request, len(s.kinds[kind]))
	for i, number := range s.kinds[kind] {
		requests[i] = s.requests[number]
	}
	return requests
}

// Kinds returns the kinds of request that the side has, in order of first use.
func (s *Side) Kinds() (kinds []*Path) {
	for _, p := range s.paths.all {
		if p.Parent == nil && len(s.kinds[p]) > 0 {
			kinds = append(kinds, p)
		}
	}
	return kinds
}

// Figures describe the requests of one kind on one side.
type Figures struct {
	Count int `json:"count"`
	// Rate is requests a second, over the time in which the side's requests began. It is zero if that is no time.
	Rate   float64       `json:"per_second"`
	Failed int           `json:"failed"`
	P50    time.Duration `json:"p50_ns"`
	P95    time.Duration `json:"p95_ns"`
	P99    time.Duration `json:"p99_ns"`
}

// Figures returns those of a kind.
func (s *Side) Figures(kind *Path) Figures {
	numbers := s.kinds[kind]
	f := Figures{Count: len(numbers)}
	if f.Count == 0 {
		return f
	}
	for _, number := range numbers {
		if s.requests[number].Failed {
			f.Failed++
		}
	}
	at := func(percent int) time.Duration { return s.requests[spantree.Percentile(numbers, percent)].Duration }
	f.P50, f.P95, f.P99 = at(50), at(95), at(99)
	first, last := s.requests[0].Root.Interval().Start, s.requests[len(s.requests)-1].Root.Interval().Start
	if last > first {
		f.Rate = float64(f.Count) / time.Duration(last-first).Seconds()
	}
	return f
}

// FailedShare returns the part of the requests that failed.
func (f Figures) FailedShare() float64 { return float64(f.Failed) / float64(max(f.Count, 1)) }
