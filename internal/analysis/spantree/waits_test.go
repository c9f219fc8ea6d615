package spantree_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

func TestWhatAWaitTakes(t *testing.T) {
	const wait = " | " + tracegen.Wait
	for name, c := range map[string]struct{ spans, critical string }{
		"its time": {`
			1 0 web - 0 100 root
			2 1 web - 10 70 wait` + wait,
			"root 40, .wait 60",
		},
		"nothing in the background": {`
			1 0 web - 0 100 root
			2 1 web - 10 170 wait | wait.background=true` + wait,
			"root 100, .wait 0",
		},
		"what the server leaves": {`
			1 0 web client 0 100 call
			3 1 api server 20 80 serve
			2 1 web - 10 95 wait` + wait,
			"call 15, .wait 25, .serve 60",
		},
		"what a server leaves that the client gave up on": {`
			1 0 web client 0 100 call
			3 1 api server 20 300 serve
			2 1 web - 10 100 wait` + wait,
			"call 10, .wait 10, .serve 80",
		},
		"no time twice": {`
			1 0 web - 0 100 root
			2 1 web - 10 50 ongoing` + wait + `
			3 1 web - 11 70 wait` + wait,
			"root 40, .ongoing 40, .wait 20",
		},
		"no trace from a span that lacks its parent too": {`
			2 1 web - 0 100 wait` + wait + `
			3 1 web - 90 100 hang`,
			"wait 0, hang 10",
		},
	} {
		tree := build(tracegen.Table(c.spans))
		if got := outline(tree); got != c.critical {
			t.Errorf("%s: got %s, want %s", name, got, c.critical)
		}
		checkCriticalPath(t, tree.Traces()[0])
	}
}

func TestWaitsAndSamplesChangeNoFigureOfAnOperation(t *testing.T) {
	tracegen.Check(t, func(t *rapid.T) {
		bareTable, fullTable := tracegen.Insides(t)
		bare, full := build(tracegen.Table(bareTable)), build(tracegen.Table(fullTable))
		checkCriticalPath(t, full.Traces()[0])
		if got, want := full.Traces()[0].AfterRoot(), bare.Traces()[0].AfterRoot(); got != want {
			t.Fatalf("work goes on for %v after the root, want %v", got, want)
		}
		for _, tree := range []*spantree.Tree{full, full.Aligned(full.Traces())} {
			operations := slices.DeleteFunc(slices.Collect(tree.Spans()), spantree.Span.IsPartOfParent)
			for want := range bare.Spans() {
				s := operations[want.Index()]
				divided := s.SelfTime()
				for wait := range s.Waits() {
					if !wait.Detached() {
						divided += wait.SelfTimeWithin(s.Interval())
					}
				}
				self, critical := want.SelfTime(), want.CriticalTime()
				if s.OwnTime() != self || divided != self || s.OwnCriticalTime() != critical {
					t.Fatalf("span %s has %v, divided %v, critical %v; want %v and %v",
						s.Name(), s.OwnTime(), divided, s.OwnCriticalTime(), self, critical)
				}
			}
		}
	})
}

func TestACarriersSamplesAreItsParents(t *testing.T) {
	tree := build(tracegen.Table(`
		1 0 web - 0 100 root | ` + tracegen.Sample(50, 20, "g") + `
		2 1 web - 10 90 CPU sample | spanmark.synthetic=true | ` + tracegen.Sample(10, 30, "f")))
	want := []spantree.Sample{
		{Stack: "f", Time: tracegen.Epoch + 10e6, Weight: 30e6},
		{Stack: "g", Time: tracegen.Epoch + 50e6, Weight: 20e6},
	}
	root, carrier := tree.Span(0), tree.Span(1)
	if !slices.Equal(root.Samples(), want) || carrier.Samples() != nil || root.SelfTime() != 100e6 {
		t.Errorf("the root has %v and %v, and the carrier %v", root.SelfTime(), root.Samples(), carrier.Samples())
	}
}

func TestApportion(t *testing.T) {
	const longest = math.MaxInt64
	for _, c := range []struct{ a, b, part, self, wantA, wantB, wantLeft time.Duration }{
		{30, 20, 100, 100, 30, 20, 50},
		{30, 20, 10, 100, 3, 2, 5},
		{200, 100, 100, 100, 66, 34, 0},
		{30, 20, 0, 0, 0, 0, 0},
		{longest, longest, longest, longest, longest, 0, 0},
	} {
		samples := []spantree.Sample{{Weight: c.a}, {Weight: c.b}}
		left := spantree.Apportion(samples, c.part, c.self)
		if samples[0].Weight != c.wantA || samples[1].Weight != c.wantB || left != c.wantLeft {
			t.Errorf("%+v: got %v and %v", c, samples, left)
		}
	}
}
