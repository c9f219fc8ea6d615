// Package report says where the time of a span tree went.
//
// The fields of [Report] are the keys of `spanmark report --json`. Scripts rely
// on them, so add keys but never rename one. Durations are nanoseconds, shares
// are parts of one, and lists are ranked and never null.
package report

import (
	"cmp"
	"io"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/spanmark/spanmark/internal/analysis/compare"
	"github.com/spanmark/spanmark/internal/analysis/explain"
	"github.com/spanmark/spanmark/internal/analysis/slowphase"
	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/cli/termpage"
	"github.com/spanmark/spanmark/internal/termtext"
)

// A Report is the figures of one tree.
type Report struct {
	Summary       Summary       `json:"summary"`
	Operations    []Operation   `json:"operations"`
	SlowestTraces []Trace       `json:"slowest_traces"`
	Unfinished    []Unfinished  `json:"unfinished"`
	Standstills   []Standstill  `json:"standstills"`
	Crashes       []Crash       `json:"crashes"`
	SlowPhases    []SlowPhase   `json:"slow_phases"`
	HotSpots      []HotSpots    `json:"hot_spots"`
	Contrasts     []Contrast    `json:"contrasts"`
	Repeats       []Repeat      `json:"repeats"`
	Functions     []Function    `json:"functions"`
	ClassLoaders  []ClassLoader `json:"class_loaders"`
	Failures      []Failure     `json:"errors"`
	Groups        []Group       `json:"groups"`
	ClockShifts   []ClockShift  `json:"clock_shifts"`

	options  Options
	side     *compare.Side
	idDigits int
	// bySlowness has the requests, and then the tracks.
	bySlowness []spantree.Trace
}

// A Summary counts the whole input. Spans includes the synthetic ones, and a
// trace whose root is synthetic counts among Tracks.
type Summary struct {
	Spans      int           `json:"spans"`
	Traces     int           `json:"traces"`
	Tracks     int           `json:"tracks"`
	Services   int           `json:"services"`
	Errors     int           `json:"errors"`
	Unfinished int           `json:"unfinished"`
	Start      time.Time     `json:"start"`
	Duration   time.Duration `json:"duration_ns"`
}

// Options say what a report holds.
type Options struct {
	// Traces and Unfinished limit the lists that can be as long as the input. Zero means no limit.
	Traces, Unfinished int
	// FailedFirst lists the requests that failed before the other traces.
	FailedFirst bool
	// By, if set, is the attribute by whose values the spans are grouped.
	By string
	// Links, if set, knows the traces of the whole input.
	Links *explain.LinkIndex
}

// New analyses t, on whose spans the verdicts were given.
func New(t *spantree.Tree, verdicts []slowphase.Verdict, opt Options) *Report {
	bySlowness := t.Slowest()
	traces := bySlowness
	when, tracks := t.Interval(), spantree.CountTracks(traces)
	if opt.FailedFirst {
		traces = slices.Clone(traces)
		spantree.FailedFirst(traces)
	}
	hasRequests := tracks < len(traces)
	side := compare.NewSide(t, new(compare.Paths))
	r := &Report{
		Summary: Summary{
			Spans:    t.Len(),
			Traces:   len(traces) - tracks,
			Tracks:   tracks,
			Start:    timeOf(when.Start),
			Duration: when.Duration(),
		},
		Operations:    operations(t, hasRequests),
		SlowestTraces: describe(termpage.First(traces, opt.Traces), opt.Links),
		Standstills:   standstills(t),
		Crashes:       crashes(t),
		SlowPhases:    slowPhases(verdicts),
		HotSpots:      hotSpots(t),
		Contrasts:     contrasts(side),
		Repeats:       repeats(side),
		Functions:     functions(t),
		ClassLoaders:  classLoaders(t),
		Failures:      failures(t),
		ClockShifts:   clockShifts(t),
		options:       opt,
		side:          side,
		idDigits:      IDDigits(t),
		bySlowness:    bySlowness,
	}
	if opt.By != "" {
		r.Groups = groups(t, opt.By, hasRequests)
	}
	r.Unfinished, r.Summary.Unfinished = unfinished(t, opt.Unfinished)
	services := map[string]bool{}
	for s := range t.Spans() {
		services[s.Service()] = true
		r.Summary.Errors += errorsIn(s)
	}
	r.Summary.Services = len(services)
	return r
}

// WriteJSON writes the report as one JSON object.
func (r *Report) WriteJSON(w io.Writer) error { return WriteJSON(w, r) }

// WriteJSON writes a value in the way of all the command's JSON.
func WriteJSON[T any](w io.Writer, value *T) error {
	b, err := json.Marshal(value, json.Deterministic(true),
		jsonv1.FormatDurationAsNano(true), jsontext.AllowInvalidUTF8(true), jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	_, err = w.Write(append(termtext.EscapeJSON(b), '\n'))
	return err
}

// A Name is what the spans of one operation share.
type Name struct {
	Service string `json:"service"`
	Name    string `json:"name"`
}

func nameOf(s spantree.Span) Name { return Name{s.Service(), s.Name()} }

func (n Name) compare(other Name) int {
	return cmp.Or(cmp.Compare(n.Service, other.Service), cmp.Compare(n.Name, other.Name))
}

func timeOf(nanos int64) time.Time { return time.Unix(0, nanos).UTC() }

func text(attributes spantree.Attributes, key string) string {
	if v, ok := attributes.Get(key); ok {
		return v.String()
	}
	return ""
}

// rows holds one row of a table for each key, in the order of first use.
type rows[K comparable, V any] struct {
	index map[K]*V
	all   []*V
}

func (r *rows[K, V]) at(key K) *V {
	v := r.index[key]
	if v == nil {
		if r.index == nil {
			r.index = map[K]*V{}
		}
		v = new(V)
		r.index[key], r.all = v, append(r.all, v)
	}
	return v
}

func (r *rows[K, V]) ranked(order func(a, b *V) int) []V {
	slices.SortStableFunc(r.all, order)
	list := make([]V, len(r.all))
	for i, v := range r.all {
		list[i] = *v
	}
	return list
}
