package gecko_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/spanmark/spanmark/exporter/gecko"
	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

func TestTheCallTreeGoesOnIntoFunctions(t *testing.T) {
	const ms = time.Millisecond
	p := load(t, tracegen.Table(`
		1 0 shop - 0 100 order | `+tracegen.Sample(5, 30, `hash\n\thash.go:12\nserve\n\tmain.go:7`)+`
		2 1 shop - 50 90 waiting | code.stacktrace=lock\nserve\n\tmain.go:9 | `+tracegen.Wait+`
		3 1 shop - 70 80 pause | `+tracegen.Sample(70, 30, "mark")+` | `+tracegen.Sample(71, 10, "sweep")+`
		4 1 shop - 0 99 late | spanmark.synthetic=true | `+tracegen.Sample(0, 10, `serve\n\tmain.go:8`)+`
		5 1 shop - 0 99 late | spanmark.synthetic=true | `+tracegen.Sample(0, 10, "beside")+"; wait.background=true"))
	want := times{
		"shop!order":                               20 * ms,
		"shop!order > serve":                       10 * ms,
		"shop!order > serve > hash":                30 * ms,
		"shop!order > shop!waiting > serve > lock": 30 * ms,
		"shop!order > shop!pause > mark":           7500 * time.Microsecond,
		"shop!order > shop!pause > sweep":          2500 * time.Microsecond,
	}
	wantByThread := map[string]times{"All spans": want, "Critical path": want, "shop": want}
	if diff := cmp.Diff(wantByThread, selfTimesByThread(p)); diff != "" {
		t.Error(diff)
	}

	shared, samples := p.Shared, p.Threads[0].Samples
	for i := range samples.Length {
		stack := samples.Int("stack", i)
		if !strings.HasSuffix(p.Path(stack), "hash") {
			continue
		}
		frame := shared.StackTable.Int("frame", stack)
		source := shared.FuncTable.Int("source", shared.FrameTable.Int("func", frame))
		file, line := shared.StringArray[shared.Sources.Int("filename", source)], shared.FrameTable.Int("line", frame)
		if file != "hash.go" || line != 12 {
			t.Fatalf("hash is at %s:%d", file, line)
		}
	}
}

// bySpan gives the time of the waits and functions of [tracegen.Insides] back to their spans.
func bySpan(byPath times) times {
	sums := times{}
	for path, d := range byPath {
		names := slices.DeleteFunc(strings.Split(path, " > "), func(name string) bool {
			return strings.HasPrefix(name, "in.") || strings.HasSuffix(name, "!inside")
		})
		sums[strings.Join(names, " > ")] += d
	}
	return sums
}

func TestWaitsAndSamplesLeaveEveryTotalExact(t *testing.T) {
	tracegen.Check(t, func(t *rapid.T) {
		bareTable, fullTable := tracegen.Insides(t)
		var options []gecko.Option
		if rapid.Bool().Draw(t, "merged") {
			options = append(options, gecko.AsVeryLarge())
		}
		want := selfTimesByThread(load(t, tracegen.Table(bareTable), options...))
		got := selfTimesByThread(load(t, tracegen.Table(fullTable), options...))

		// As any child does, a wait adds its time in the background, or outside its parent.
		var spans spantree.Builder
		spans.Add(tracegen.Table(fullTable))
		for wait := range spans.Build().Spans() {
			parent, _ := wait.Parent()
			if !wait.IsWait() {
				continue
			}
			added := wait.SelfTime()
			if !wait.Detached() {
				added -= wait.SelfTimeWithin(parent.Interval())
			}
			if added > 0 {
				want["All spans"][pathTo(parent)] += added
			}
		}
		for thread := range got {
			got[thread] = bySpan(got[thread])
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatal(diff)
		}
	})
}

func pathTo(s spantree.Span) string {
	name := s.Service() + "!" + s.Name()
	if parent, ok := s.Parent(); ok {
		return pathTo(parent) + " > " + name
	}
	return name
}
