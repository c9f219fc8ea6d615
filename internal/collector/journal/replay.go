package journal

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/klauspost/compress/s2"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
)

// A Request is what an earlier run left of a request.
type Request struct {
	Metadata map[string][]string
	Spans    ptrace.Traces
	// Tickets and Notes have an item for each span, in order. Most notes are nil.
	Tickets []Ticket
	Notes   [][]byte
}

// A Memo is what an earlier run left under a ticket of [Journal.NewMemo].
type Memo struct {
	Metadata map[string][]string
	Ticket   Ticket
	Data     []byte
}

// A Replayer takes what earlier runs left. It may use the tickets at once.
type Replayer struct {
	// Memo may be nil for a component that makes none. Its error says that the memo is damaged.
	Memo    func(Memo) error
	Request func(Request)
	// Skip is told of a request or a memo that is damaged, which stays in the store.
	Skip func(error)
}

// Replay hands over the memos and then the requests, each in the order in which they
// were made. After an error, only [Journal.Close] may be called.
func (j *Journal) Replay(ctx context.Context, to Replayer) error {
	entries, err := j.load(ctx, to.Skip)
	if err != nil {
		return fmt.Errorf("storage: %w", err)
	}
	var requests []*entry
	for _, e := range entries {
		if !e.IsMemo || to.Memo == nil {
			requests = append(requests, e)
			continue
		}
		e.pending, e.stored = 1, 1
		if err := to.Memo(Memo{e.Metadata, Ticket{entry: e}, e.Notes[0]}); err != nil {
			to.Skip(fmt.Errorf("%s: %w", stateKey(e.slot), err))
		}
	}
	for _, e := range requests {
		compressed, err := j.store.Get(ctx, requestKey(e.slot))
		if err != nil {
			return fmt.Errorf("storage: %w", err)
		}
		request, err := e.request(compressed)
		if err != nil {
			to.Skip(fmt.Errorf("%s: %w", requestKey(e.slot), err))
			continue
		}
		to.Request(request)
	}
	return nil
}

// load finds the free slots, and returns the entries of the others in order.
func (j *Journal) load(ctx context.Context, skip func(error)) ([]*entry, error) {
	h, err := j.loadHead(ctx)
	if err != nil {
		return nil, err
	}
	j.slotsInHead = h.Slots
	var entries []*entry
	for slot := h.Slots - 1; slot >= 0; slot-- {
		value, err := j.store.Get(ctx, stateKey(slot))
		if err != nil {
			return nil, err
		}
		if value == nil {
			// The slots after the last one in use are given up, so that the next start need not look at them.
			if j.slots > 0 {
				j.free = append(j.free, slot)
			}
			continue
		}
		j.slots = max(j.slots, slot+1)
		e := &entry{slot: slot}
		if err := json.Unmarshal(value, &e.state); err != nil {
			skip(fmt.Errorf("%s: %w", stateKey(slot), err))
			continue
		}
		j.lastOrder = max(j.lastOrder, e.Order)
		entries = append(entries, e)
	}
	slices.SortFunc(entries, func(a, b *entry) int { return cmp.Compare(a.Order, b.Order) })
	return entries, nil
}

func (j *Journal) loadHead(ctx context.Context) (head, error) {
	var h head
	value, err := j.store.Get(ctx, headKey)
	if err != nil || value == nil {
		return h, err
	}
	if err := json.Unmarshal(value, &h); err != nil {
		return h, fmt.Errorf("%s: %w", headKey, err)
	}
	if h.Version != version {
		return h, fmt.Errorf("it has version %d, and this release reads %d; run the one that wrote it",
			h.Version, version)
	}
	return h, nil
}

// request returns the pending spans of an entry that was loaded, and counts them.
func (e *entry) request(compressed []byte) (Request, error) {
	encoded, err := s2.Decode(nil, compressed)
	if err != nil {
		return Request{}, err
	}
	td, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(encoded)
	if err != nil {
		return Request{}, err
	}
	r := Request{Metadata: e.Metadata, Spans: td}
	span := -1
	isDone := func(ptrace.Span) bool {
		span++
		if !e.isPending(span) {
			return true
		}
		r.Tickets = append(r.Tickets, Ticket{e, span})
		r.Notes = append(r.Notes, e.Notes[span])
		return false
	}
	// Scopes without spans stay, since they may hold the schemas of events.
	for _, rs := range td.ResourceSpans().All() {
		for _, ss := range rs.ScopeSpans().All() {
			ss.Spans().RemoveIf(isDone)
		}
	}
	if len(r.Tickets) == 0 {
		return Request{}, errors.New("it lacks its spans")
	}
	e.pending, e.stored = len(r.Tickets), len(r.Tickets)
	return r, nil
}

// ByTrace sorts tickets by trace. They are those of all the spans of td, or none.
func ByTrace(td ptrace.Traces, tickets []Ticket) map[pcommon.TraceID][]Ticket {
	if len(tickets) == 0 {
		return nil
	}
	byTrace := map[pcommon.TraceID][]Ticket{}
	for span := range otlpdata.Spans(td) {
		byTrace[span.TraceID()] = append(byTrace[span.TraceID()], tickets[0])
		tickets = tickets[1:]
	}
	return byTrace
}
