// Package debughttp serves snapshots of a recorder, in the manner of
// net/http/pprof:
//
//	mux.Handle(debughttp.Prefix, debughttp.Handler(rec))
//
// The paths below the prefix are recording, for a .spanmark file, and profile,
// for the Firefox Profiler. Both take the parameters seconds, for what ended in
// the last so many or is still open; trace, for one trace by its id; and stacks=1,
// for the stack of each open span. So this opens a running program's last minute:
//
//	spanmark view 'http://localhost:6060/debug/spanmark/recording?seconds=60'
//
// A snapshot holds all that the program put in its spans. Serve it only to
// those who may read that. Unlike pprof, importing this package registers nothing.
package debughttp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/exporter/gecko"
	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/recording"
	"github.com/spanmark/spanmark/internal/mapper/pdatamap"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/marker"
)

// Prefix is where the handler is served by custom. It works under any other.
const Prefix = "/debug/spanmark/"

const index = `<!doctype html>
<title>spanmark</title>
<p>The latest spans and markers of this program, open ones included:
<ul>
<li><a href="recording">recording</a>, for the spanmark command
<li><a href="profile">profile</a>, for the Firefox Profiler
</ul>
<p>Add <code>?seconds=30</code> for the last 30 seconds, or <code>?trace=ID</code> for one trace.
<code>?stacks=1</code> gives each open span the stack of its goroutine.
`

// Handler returns a handler for rec's snapshots or, if rec is nil, for those of
// the default recorder. It takes one snapshot at a time.
func Handler(rec *bridge.Recorder) http.Handler {
	return &handler{recorder: rec, turn: make(chan struct{}, 1)}
}

type handler struct {
	recorder *bridge.Recorder
	turn     chan struct{}
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	_, page := path.Split(r.URL.Path)
	switch {
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "use GET", http.StatusMethodNotAllowed)
	case page == "":
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, _ = io.WriteString(w, index) // The client has gone.
	case page == "recording":
		h.serve(w, r, "snapshot.spanmark", nil)
	case page == "profile":
		h.serve(w, r, "snapshot.json.gz", toProfile)
	default:
		http.Error(w, "the pages here are recording and profile", http.StatusNotFound)
	}
}

type conversion func(snapshot *bytes.Buffer) (*bytes.Buffer, error)

func (h *handler) serve(w http.ResponseWriter, r *http.Request, name string, convert conversion) {
	part, err := selection(r.URL.Query())
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	file, err := h.snapshot(r.Context(), part, convert)
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", `attachment; filename="`+name+`"`)
	w.Header().Set("Content-Length", strconv.Itoa(file.Len()))
	_, _ = file.WriteTo(w) // The client has gone.
}

func (h *handler) snapshot(ctx context.Context, part bridge.Selection, convert conversion) (*bytes.Buffer, error) {
	rec := h.recorder
	if rec == nil {
		rec = bridge.Default()
	}
	if rec == nil {
		return nil, errors.New("the program has no recorder")
	}
	select {
	case h.turn <- struct{}{}:
		defer func() { <-h.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	file := new(bytes.Buffer)
	if err := rec.SnapshotOf(file, part); err != nil || convert == nil {
		return file, err
	}
	return convert(file)
}

func selection(query url.Values) (part bridge.Selection, err error) {
	if query.Has("seconds") {
		part.Last, err = time.ParseDuration(query.Get("seconds") + "s")
		_, notNumber := strconv.ParseFloat(query.Get("seconds"), 64)
		if notNumber != nil || err != nil || part.Last <= 0 {
			return part, fmt.Errorf("seconds is %q, want a positive number", query.Get("seconds"))
		}
	}
	if query.Has("trace") {
		if part.Trace, err = trace.TraceIDFromHex(query.Get("trace")); err != nil {
			return part, fmt.Errorf("trace is %q, want 32 lower-case hex digits", query.Get("trace"))
		}
	}
	if query.Has("stacks") {
		if part.Stacks, err = strconv.ParseBool(query.Get("stacks")); err != nil {
			return part, fmt.Errorf("stacks is %q, want 1 or 0", query.Get("stacks"))
		}
	}
	return part, nil
}

func toProfile(snapshot *bytes.Buffer) (*bytes.Buffer, error) {
	profile := gecko.NewBuilder()
	mapping := pdatamap.NewFile(pdatamap.FileOptions{HoldSpans: true}, otlpdata.Decoding(func(td ptrace.Traces) error {
		profile.Add(td)
		return nil
	}))
	if err := recording.Read(snapshot, format.DefaultOptions(), mapperSink{mapping}); err != nil {
		return nil, err
	}
	if err := mapping.Finish(); err != nil {
		return nil, err
	}
	file := new(bytes.Buffer)
	_, err := profile.WriteTo(file)
	return file, err
}

// mapperSink takes a snapshot that was made just now, and so has no damage to warn of.
type mapperSink struct{ mapper *pdatamap.File }

func (s mapperSink) Traces(td ptrace.Traces) error { return s.mapper.AddTraces(td) }
func (s mapperSink) Marker(m *marker.Marker) error { return s.mapper.Add(m) }
func (mapperSink) Warn(format.Warning)             {}
