package firefox

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/wallclock"
	"github.com/spanmark/spanmark/marker"
)

// maxMillis bounds the origin and each time after it, so that their sum in
// nanoseconds fits an int64.
const maxMillis = 4e12

// A timeline is the markers of all threads, on the clock of the first process.
type timeline struct {
	*payloadStore
	tracks []*track
	// types is indexed by word.
	types   []*markerType
	private map[float64]bool
	gcKeys  map[gcKeyOf]gcKey
	// origin is the Unix nanosecond from which events count.
	origin int64
	lastID uint64

	limits format.Limits
	// size is that of the profile, and spelled the bytes of text that its indexes have stood for.
	size, spelled int64
}

// A track is a thread with its events, in the order in which they ended.
type track struct {
	*thread
	process *marker.Process
	id      marker.Thread
	strings []string
	raw     bool
	// shift is what to add to the thread's milliseconds to count from the origin.
	shift  float64
	events []event
}

// An event is a marker before its strings and fields are looked up.
type event struct {
	start, end     int64 // nanoseconds since the origin; an instant has both
	payload        *payload
	typ            word // the payload's, at hand for scans
	name, category int32
	phase          marker.Phase
	// absorbed says that another event stands for this one.
	absorbed bool
	*relations
}

// relations are what the few events that have any learn from others.
type relations struct {
	id, parent trace.SpanID
	links      []marker.Link
	fields     []attribute.KeyValue
	// phases are the steps of a request.
	phases []requestPhase
}

// What a link stands for. Each points from an event to its cause.
var redirectLink, messageLink, flowLink = linkKind("redirect"), linkKind("ipc"), linkKind("flow")

func linkKind(kind string) []attribute.KeyValue {
	return []attribute.KeyValue{attribute.String("firefox.link", kind)}
}

var noPayload = payload{stack: math.NaN()}

func newTimeline(p *parser, opt format.Options, sink format.Sink) *timeline {
	t := &timeline{
		payloadStore: &p.payloadStore, types: p.markerTypes(), private: p.private, gcKeys: map[gcKeyOf]gcKey{},
		limits: opt.Limits, size: p.json.Offset(),
	}
	start := p.root.startTime
	dated := start > 0 && start < maxMillis // Profiles that other tools write may not be.
	wallclock.CheckMillis("meta.startTime", start, sink)
	seed := fnv.New64a()
	var last int64
	for i, th := range p.threads {
		tr := &track{
			thread: th, id: marker.Thread{Name: th.name},
			strings: th.tables().strings, raw: p.root.dialect == &rawDialect,
		}
		var err error
		tr.id.ID, err = strconv.ParseInt(th.tid, 10, 64)
		if err != nil {
			tr.id.ID = -1 - int64(i)
		}
		if th.doc != p.root && dated {
			if th.doc.startTime > 0 {
				tr.shift = th.doc.startTime - start
			} else {
				const undated = "thread %q: its process has no meta.startTime, so it is taken to start with the parent"
				sink.Warn(format.Damaged(th.offset, fmt.Sprintf(undated, th.name)))
			}
		}
		tr.readRows(p.payloads, sink)
		if n := len(tr.events); n > 0 {
			last = max(last, tr.events[n-1].end)
			t.tracks = append(t.tracks, tr)
			_, _ = fmt.Fprint(seed, th.pid, tr.id, tr.events[n-1].end) // A hash takes every write.
		}
	}
	// At today's dates a float64 of milliseconds is exact to the microsecond only.
	t.origin = int64(math.Round(start*1e3)) * 1e3
	var estimated bool
	if !dated && len(t.tracks) > 0 {
		t.origin, estimated = wallclock.Start("the Firefox profile", last, opt, sink)
	}
	processes := describeProcesses(p.threads, cmp.Or(p.root.product, "Firefox"), estimated)
	for _, tr := range t.tracks {
		tr.process = processes[tr.pid]
	}
	t.lastID = seed.Sum64() ^ uint64(t.origin)
	return t
}

// describeProcesses makes each kind of process a service, and each process an instance.
func describeProcesses(threads []*thread, product string, estimated bool) map[string]*marker.Process {
	// Only a process's main thread is sure to say what the process is.
	spokesmen := map[string]*thread{}
	for _, th := range threads {
		if s := spokesmen[th.pid]; s == nil || th.name == "GeckoMain" && s.name != th.name {
			spokesmen[th.pid] = th
		}
	}
	processes := map[string]*marker.Process{}
	for pid, th := range spokesmen {
		service := product
		if kind := cmp.Or(th.processName, th.processType); kind != "" {
			service += " " + kind
		}
		attrs := []attribute.KeyValue{semconv.ServiceName(service), semconv.ServiceInstanceID(pid)}
		// The viewer tells two processes that had the same pid apart by a suffix.
		number, _, _ := strings.Cut(pid, ".")
		if n, err := strconv.Atoi(number); err == nil {
			attrs = append(attrs, semconv.ProcessPID(n))
		}
		if th.site != "" && !th.private {
			attrs = append(attrs, attribute.String(keySite, th.site))
		}
		if estimated {
			attrs = append(attrs, attribute.Bool(marker.KeyClockEstimated, true))
		}
		processes[pid] = &marker.Process{Attributes: attrs, SchemaURL: semconv.SchemaURL}
	}
	for _, th := range threads {
		th.private = th.private || spokesmen[th.pid].private
	}
	return processes
}

// readRows turns the marker table into events, and warns of the cells that it cannot use.
func (tr *track) readRows(payloads []*payload, sink format.Sink) {
	invalid := func(field, result string) {
		message := fmt.Sprintf("thread %q: a marker has no valid %s, and %s", tr.name, field, result)
		sink.Warn(format.Damaged(tr.offset, message).OfKind(field))
	}
	m := tr.markers
	names, categories, data := m["name"], m["category"], m["data"]
	starts, ends, phases := m["startTime"], m["endTime"], m["phase"]
	tr.markers = nil
	tr.events = make([]event, 0, min(len(names), len(phases)))
	for i := range names {
		row := float64(i)
		name, named := index(names[i], len(tr.strings))
		phase, phased := index(phases.at(row), int(marker.End)+1)
		e := event{name: int32(name), phase: marker.Phase(phase), category: -1, payload: &noPayload}
		// Only the phase says which times mean something.
		start, end := starts.at(row), ends.at(row)
		switch e.phase {
		case marker.Instant, marker.Start:
			end = start
		case marker.End:
			start = end
		case marker.Interval:
		}
		var started, ended bool
		e.start, started = tr.nanos(start)
		e.end, ended = tr.nanos(end)
		if field := firstInvalid(e.phase, named, phased, started, ended); field != "" {
			invalid(field, "is left out")
			continue
		}
		if c, ok := index(categories.at(row), len(tr.doc.categories)); ok {
			e.category = int32(c)
		} else if !math.IsNaN(categories.at(row)) && len(tr.doc.categories) > 0 {
			invalid("category", "gets none")
		}
		if p, ok := at(payloads, data.at(row)); ok {
			e.payload, e.typ = p, p.typ
		} else if !math.IsNaN(data.at(row)) {
			invalid("data", "gets no fields")
		}
		tr.events = append(tr.events, e)
	}
	slices.SortStableFunc(tr.events, func(a, b event) int { return cmp.Compare(a.end, b.end) })
}

// firstInvalid names the first column whose cell keeps a marker from being read, if any does.
func firstInvalid(phase marker.Phase, named, phased, started, ended bool) string {
	switch {
	case !named:
		return "name"
	case !phased:
		return "phase"
	case !started && phase != marker.End:
		return "startTime"
	case !ended:
		return "endTime"
	}
	return ""
}

// nanos converts one of the thread's times. It shifts before it rounds, as
// processing does, so both formats give the same nanosecond.
func (tr *track) nanos(millis float64) (int64, bool) {
	millis += tr.shift
	if !(math.Abs(millis) < maxMillis) {
		return 0, false
	}
	return int64(math.Round(millis * 1e6)), true
}

// ofType yields a track's events with one type of payload.
func (t *timeline) ofType(tr *track, typ *marker.Schema) iter.Seq[*event] {
	w, used := t.wordIndex[typ.Type]
	return func(yield func(*event) bool) {
		for i := 0; used && i < len(tr.events); i++ {
			if e := &tr.events[i]; e.typ == w && !yield(e) {
				return
			}
		}
	}
}

func (e *event) related() *relations {
	if e.relations == nil {
		e.relations = &relations{}
	}
	return e.relations
}

func (e *event) add(fields ...attribute.KeyValue) {
	r := e.related()
	r.fields = append(r.fields, fields...)
}

// idOf returns the span id of an event that others refer to. Ids follow from
// the profile's content alone.
func (t *timeline) idOf(e *event) trace.SpanID {
	r := e.related()
	for !r.id.IsValid() {
		t.lastID += 0x9e3779b97f4a7c15 // Odd, so no id repeats; large, so their prefixes differ.
		binary.BigEndian.PutUint64(r.id[:], t.lastID)
	}
	return r.id
}

func (t *timeline) link(e, cause *event, kind []attribute.KeyValue) {
	r := e.related()
	r.links = append(r.links, marker.Link{ID: t.idOf(cause), Attributes: kind})
}
