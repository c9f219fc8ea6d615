package gecko_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/exporter/gecko"
	"github.com/spanmark/spanmark/internal/testkit/geckotest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
	"github.com/spanmark/spanmark/marker"
)

func TestAProcessIsNamedAfterItsInstance(t *testing.T) {
	td := ptrace.NewTraces()
	for i, attrs := range []map[string]any{
		{"service.name": "auth", "k8s.pod.name": "auth-579b9bff58-t2dbm", "process.pid": 1},
		{"service.name": "auth", "k8s.pod.name": "auth-0", "process.pid": 1},
		{"service.name": "db", "host.name": "a", "service.instance.id": "primary", "process.pid": 77},
		{"service.name": "db", "host.name": "a", "service.instance.id": "replica"},
		{"service.name": "shop", "host.name": "a", "os.type": "linux"},
		{"service.name": "shop", "host.name": "a", "os.type": "Linux"},
	} {
		one := tracegen.Trace(span("", "op", uint64(i+1), 0, int64(i), int64(i+1)))
		if err := one.ResourceSpans().At(0).Resource().Attributes().FromRaw(attrs); err != nil {
			t.Fatal(err)
		}
		one.ResourceSpans().MoveAndAppendTo(td.ResourceSpans())
	}
	var got []string
	for _, thread := range load(t, td).Threads[2:] {
		line := fmt.Sprint(thread.Name, " | ", thread.ProcessName, " | ", thread.Pid, " | ", thread.Markers.Length)
		got = append(got, line)
	}
	want := []string{
		"auth…-t2dbm | auth-579b9bff58-t2dbm | 1 (#1) | 1",
		"auth-0 | auth-0 | 1 (#2) | 1",
		"db (primary) | db (primary) | 77 | 1",
		"db (replica) | db (replica) | none (#4) | 1",
		"shop | shop | none (#5) | 2",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

// lanes lists the lanes that show at first, with the names of their spans.
func lanes(p *geckotest.Profile) (list []string) {
	for _, i := range p.Meta.InitialVisibleThreads[2:] {
		text := p.Threads[i].Name + ":"
		for _, m := range p.Markers(p.Threads[i], geckotest.MarkerTable) {
			text += fmt.Sprint(" ", m.Data["name"])
		}
		list = append(list, text)
	}
	return list
}

func TestARealThreadKeepsItsLaneAndName(t *testing.T) {
	td := tracegen.Table(`
		trace 1
		1 0 java -  0 10 main
		trace 2
		1 0 java - 20 30 worker
		2 1 java - 25 25 tick
		trace 3
		1 0 java - 40 50 worker
		trace 4
		1 0 java - 60 70 GC`)
	for _, s := range spantest.Spans(td) {
		if s.ParentSpanID().IsEmpty() {
			s.Attributes().PutBool(marker.KeySynthetic, true)
			s.Attributes().PutStr(marker.KeyThreadName, s.Name())
		}
	}
	want := []string{"java · main: main", "worker: worker tick", "worker #2: worker", "GC: GC"}
	if diff := cmp.Diff(want, lanes(load(t, td))); diff != "" {
		t.Error(diff)
	}
	// A lane that threads must share has the name of none.
	if got := lanes(load(t, td, gecko.WithMaxLanes(1))); len(got) != 1 || got[0][:5] != "java:" {
		t.Errorf("one lane is %q", got)
	}
}

func TestGraphsOfTwoProcessesStayApart(t *testing.T) {
	td := tracegen.Trace(span("a", "op", 1, 0, 0, 10), span("b", "op", 2, 1, 1, 9))
	for _, s := range spantest.Spans(td) {
		const schema = `{"type":"heap","fields":[{"key":"used","graph":"line"}]}`
		s.Scope.Scope().Attributes().PutStr(marker.KeySchema, schema)
		s.Attributes().PutInt("used", 1)
	}
	p := load(t, td)
	var tracks []string
	for _, thread := range p.Threads {
		for _, m := range p.Markers(thread, geckotest.MarkerChart) {
			if m.Data["type"] == "heap" {
				tracks = append(tracks, thread.Name+": "+m.Name)
			}
		}
	}
	if diff := cmp.Diff([]string{"All spans: op · a", "All spans: op · b"}, tracks); diff != "" {
		t.Error(diff)
	}
}
