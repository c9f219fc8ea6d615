package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/cli/hotspot"
	page "github.com/spanmark/spanmark/internal/cli/termpage"
	"github.com/spanmark/spanmark/internal/termtext"
)

// HotSpots say where in the code one kind of request spent its time. A kind is the traces
// whose roots share a service and a name.
type HotSpots struct {
	Name
	// Traces counts those of the kind that have samples or waits, and Duration is their time.
	Traces    int           `json:"traces"`
	Duration  time.Duration `json:"duration_ns"`
	Functions []HotFunction `json:"functions"`
	Waits     []HotWait     `json:"waits"`

	tally hotspot.Tally
	// ranked has the functions and the waits together.
	ranked []hotspot.Spot
}

// A HotFunction is the samples whose innermost frame of the program's own is in one function.
// Its line is the hottest.
type HotFunction struct {
	Place
	CPU time.Duration `json:"cpu_ns"`
	// TraceID is that of an example.
	TraceID string `json:"trace_id"`
}

// A HotWait is the waits of one name at one line, or the short waits of one reason, which
// have no place and no count.
type HotWait struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
	Place
	Background bool          `json:"background"`
	Count      int           `json:"count"`
	Time       time.Duration `json:"time_ns"`
	// TraceID is that of the longest.
	TraceID string `json:"trace_id"`
}

// hotSpots ranks the kinds of request by their time. Tracks follow them.
func hotSpots(t *spantree.Tree) []HotSpots {
	if !t.HasInsides() {
		return nil
	}
	var requests, tracks rows[Name, HotSpots]
	for _, trace := range t.Traces() {
		table := &requests
		if trace.Root().IsSynthetic() {
			table = &tracks
		}
		table.at(nameOf(trace.Root())).add(trace)
	}
	byTime := func(a, b *HotSpots) int { return cmp.Or(cmp.Compare(b.Duration, a.Duration), a.compare(b.Name)) }
	// A thread's time is only how long it was watched.
	byHottest := func(a, b *HotSpots) int { return cmp.Or(cmp.Compare(b.hottest(), a.hottest()), a.compare(b.Name)) }
	for _, kind := range slices.Concat(requests.all, tracks.all) {
		kind.list()
	}
	kinds := slices.Concat(requests.ranked(byTime), tracks.ranked(byHottest))
	return slices.DeleteFunc(kinds, func(h HotSpots) bool { return h.Traces == 0 })
}

func (h *HotSpots) add(trace spantree.Trace) {
	hasSpots := false
	for s := range trace.Spans() {
		hasSpots = h.tally.Add(s) || hasSpots
	}
	if hasSpots {
		h.Name = nameOf(trace.Root())
		h.Traces++
		h.Duration = spantree.Add(h.Duration, trace.Duration())
	}
}

// list turns the tally into the lists.
func (h *HotSpots) list() {
	h.ranked = h.tally.Ranked()
	h.tally = hotspot.Tally{}
	for _, spot := range h.ranked {
		place, example := Place(spot.Frame), traceID(spot.Example)
		if spot.Kind == hotspot.Running {
			h.Functions = append(h.Functions, HotFunction{place, spot.Time, example})
			continue
		}
		h.Waits = append(h.Waits, HotWait{
			Name: spot.Activity(), Reason: spot.Reason, Place: place, Background: spot.Background,
			Count: spot.Waits, Time: spot.Time, TraceID: example,
		})
	}
}

func (h *HotSpots) hottest() time.Duration {
	if len(h.ranked) == 0 {
		return 0
	}
	return h.ranked[0].Time
}

// leading returns the first few functions and the first few waits, or all if top is zero.
func (h *HotSpots) leading(top int) (spots []hotspot.Spot) {
	const few = 3
	taken := map[bool]int{} // By whether they are functions.
	for _, spot := range h.ranked {
		isFunction := spot.Kind == hotspot.Running
		if top == 0 || taken[isFunction] < min(top, few) {
			taken[isFunction]++
			spots = append(spots, spot)
		}
	}
	return spots
}

func (w writer) hotSpots() page.Section {
	t := &page.Table{Columns: []page.Column{
		serviceColumn(4),
		{Title: "ROOT", Name: 10},
		{Title: "CODE", Name: 24},
		{Title: "AT", Name: 12, Spare: 1, Meaning: "The innermost line of the program's own"},
		{Title: "TIME", Meaning: "The time waited, or the CPU time, summed over goroutines"},
		{Title: "SHARE", Bar: true, Spare: 2, Meaning: "Of the time of the traces that have samples or waits"},
		{Title: "TRACE", Name: 32, Spare: 3},
	}}
	shown := page.First(w.HotSpots, w.top)
	for _, kind := range shown {
		service, root := w.service(kind.Service), page.Plain.Text(kind.Name.Name)
		if kind.Traces > 1 {
			root = slices.Concat(root, page.Dim.Text(" ×"+termtext.Number(kind.Traces)))
		}
		for _, spot := range kind.leading(w.top) {
			share := page.Share(spot.Time, kind.Duration)
			code, percent := page.Plain.Text(spot.Activity()), page.Bold.Text(page.Percent(share))
			if spot.Background {
				code, percent, share = page.Dim.Text("(background) "+spot.Activity()), page.Dim.Text("-"), 0
			}
			example := w.traceCell(page.Dim, traceID(spot.Example))
			t.Add(share, service, root, code, page.Dim.Text(spot.Place()), duration(spot.Time), percent, example)
			service, root = nil, nil
		}
	}
	return tableSection("Hot functions and waits", "for each kind of request", t, len(shown), len(w.HotSpots))
}

// hotSpotFinding tells of the hottest spot of the kind that took the most time.
func (r *Report) hotSpotFinding(kind HotSpots) (Finding, bool) {
	const leastShare = 0.1
	spot := kind.ranked[0]
	spent := " took " + page.Duration(kind.Duration) + " in " + termtext.Count(kind.Traces, "trace") +
		", with " + page.Duration(spot.Time) + " "
	sentence := slices.Concat(r.operation(kind.Name), words(spent), name(spot.String()), words("."))
	isTelling := !spot.Background && page.Share(spot.Time, kind.Duration) >= leastShare
	return Finding{Sentence: r.seeTrace(sentence, traceID(spot.Example))}, isTelling
}
