// Package profilercli loads profiles in profiler-cli, which runs the Firefox
// Profiler's own loading code, and asks it what they hold.
package profilercli

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spanmark/spanmark/e2e/internal/program"
)

// A Session is one loaded profile. It is stopped when the test ends.
type Session struct {
	tb      testing.TB
	program string
	env     []string
}

// Load loads a profile, and ends the test if the viewer refuses it.
func Load(tb testing.TB, path string) *Session {
	tb.Helper()
	// The folder holds a socket, whose path must be short.
	dir, err := os.MkdirTemp("", "pcli") //nolint:usetesting // See above.
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = os.RemoveAll(dir) })
	s := &Session{tb: tb, program: program.Find(tb, "profiler-cli"), env: append(os.Environ(),
		"PATH="+filepath.Dir(program.Find(tb, "node"))+string(os.PathListSeparator)+os.Getenv("PATH"),
		"PROFILER_CLI_NO_SYMBOLICATE=1", "PROFILER_CLI_SESSION_DIR="+dir)}
	tb.Cleanup(func() { s.try("stop", "--all") })

	// On a busy machine, load gives up on a daemon that starts all the same.
	load := s.try("load", path, "--session", "s")
	program.Eventually(tb, func() error {
		status := s.try("status", "--session", "s")
		if status.Code == 0 {
			return nil
		}
		if said := load.Stderr + status.Stderr; strings.Contains(said, "load failed") {
			tb.Fatalf("profiler-cli refuses %s: %s", path, said)
		}
		return fmt.Errorf("profiler-cli has not loaded %s: %s%s", path, load.Stderr, status.Stderr)
	})
	return s
}

func (s *Session) command(args ...string) *exec.Cmd {
	cmd := exec.Command(s.program, args...)
	cmd.Env = s.env
	return cmd
}

func (s *Session) try(args ...string) program.Result { return program.Try(s.tb, s.command(args...)) }

// Query runs any command of profiler-cli, and decodes its JSON into answer.
func (s *Session) Query(answer any, args ...string) {
	s.tb.Helper()
	out := program.Run(s.tb, s.command(slices.Concat(args, []string{"--session", "s", "--json"})...))
	if err := json.Unmarshal([]byte(out.Stdout), answer); err != nil {
		s.tb.Fatalf("profiler-cli %v: %v", args, err)
	}
}

// A Thread is one track.
type Thread struct {
	Handle      string `json:"threadHandle"`
	Name        string
	ProcessName string
	MarkerCount int
}

// Threads lists all threads.
func (s *Session) Threads() []Thread {
	s.tb.Helper()
	var answer struct{ Threads []Thread }
	s.Query(&answer, "thread", "list", "--limit", "0")
	return answer.Threads
}

// Selected returns the names of the threads that are selected.
func (s *Session) Selected() (names []string) {
	s.tb.Helper()
	var answer struct{ SelectedThreads []Thread }
	s.Query(&answer, "status")
	for _, t := range answer.SelectedThreads {
		names = append(names, t.Name)
	}
	return names
}

// Services returns the services of the spans, sorted.
func (s *Session) Services() []string {
	s.tb.Helper()
	spans, _ := s.Markers()
	var names []string
	for _, m := range spans {
		names = append(names, m.Service)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// A Marker is a span or an event as the viewer shows it.
type Marker struct {
	Service  string
	Name     string
	Category string
	Label    string
	Type     string `json:"markerType"`
	HasStack bool
	// Start and Duration are in milliseconds. An instant has no Duration.
	Start    float64
	Duration *float64
	Data     map[string]any
	Fields   []struct{ Key, Label, FormattedValue string }
}

// ThreadMarkers returns all markers of a thread, whichever tabs show them. Flags such
// as "--search", "text" narrow them.
func (s *Session) ThreadMarkers(t Thread, flags ...string) []Marker {
	s.tb.Helper()
	var answer struct{ FlatMarkers []Marker }
	args := []string{"thread", "markers", "--thread", t.Handle, "--list", "--limit", "0"}
	s.Query(&answer, append(args, flags...)...)
	for i, m := range answer.FlatMarkers {
		for _, f := range m.Fields {
			if f.Key == "service" {
				answer.FlatMarkers[i].Service = f.FormattedValue
			}
		}
	}
	return answer.FlatMarkers
}

// Markers returns each span and each event once, from the first thread. The flags
// are those of [Session.ThreadMarkers].
func (s *Session) Markers(flags ...string) (spans, events []Marker) {
	s.tb.Helper()
	for _, m := range s.ThreadMarkers(s.Threads()[0], flags...) {
		switch {
		case m.Data["copy"] == true:
		case m.Duration != nil:
			spans = append(spans, m)
		default:
			events = append(events, m)
		}
	}
	return spans, events
}

type callNode struct {
	NameWithLibrary string
	SelfSamples     float64
	Children        []callNode
}

// SelfTimes returns the self times in the call tree of a thread such as "All
// spans". A key is a path: "shop!checkout > bank!pay". Zeros are left out.
func (s *Session) SelfTimes(thread string) map[string]time.Duration {
	s.tb.Helper()
	threads := s.Threads()
	i := slices.IndexFunc(threads, func(t Thread) bool { return t.Name == thread })
	if i < 0 {
		s.tb.Fatalf("no thread is called %q", thread)
	}
	var answer struct{ RegularCallTree callNode }
	s.Query(&answer, "thread", "samples-top-down", "--thread", threads[i].Handle,
		"--max-lines", "10000000", "--include-idle")
	times := map[string]time.Duration{}
	var walk func(prefix string, nodes []callNode)
	walk = func(prefix string, nodes []callNode) {
		for _, n := range nodes {
			if n.SelfSamples != 0 {
				times[prefix+n.NameWithLibrary] += time.Duration(math.Round(n.SelfSamples * 1e6))
			}
			walk(prefix+n.NameWithLibrary+" > ", n.Children)
		}
	}
	walk("", answer.RegularCallTree.Children)
	return times
}
