package journal

import (
	"encoding/json"
	"strconv"

	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// version is that of the store's layout. Each has a file in testdata.
const version = 1

const headKey = "head"

func requestKey(slot int) string { return "request/" + strconv.Itoa(slot) }
func stateKey(slot int) string   { return "state/" + strconv.Itoa(slot) }
func ownKey(key string) string   { return "own/" + key }

type head struct {
	Version int `json:"version"`
	Slots   int `json:"slots"`
}

func headChange(slots int) Change {
	value, _ := json.Marshal(head{version, slots}) // Numbers have no way to fail.
	return Change{headKey, value}
}

// A state is what the store has of a request, besides its spans.
type state struct {
	Order    int64               `json:"order"`
	Metadata map[string][]string `json:"metadata,omitempty"`
	// Pending has a bit for each span that is not done, from the lowest bit of the first byte on.
	Pending []byte `json:"pending"`
	// Notes maps the place of a pending span to its note.
	Notes map[int][]byte `json:"notes,omitempty"`
	// IsMemo says that there is no request. The memo is the note of the one pending span.
	IsMemo bool `json:"is_memo,omitzero"`
}

// An entry is a stored request, or a memo.
type entry struct {
	state
	slot int
	// pending counts the spans that are not done, and stored those that take room in the store.
	pending, stored int
	// changed says that the journal lists the entry for saving.
	changed bool
}

func newEntry(metadata map[string][]string, spans int, wanted []bool) (*entry, []Ticket) {
	e := &entry{state: state{Metadata: metadata, Pending: make([]byte, (spans+7)/8)}}
	tickets := make([]Ticket, 0, spans)
	for span := range spans {
		if wanted == nil || wanted[span] {
			e.Pending[span/8] |= 1 << (span % 8)
			tickets = append(tickets, Ticket{e, span})
		}
	}
	e.pending, e.stored = len(tickets), len(tickets)
	return e, tickets
}

func (e *entry) isPending(span int) bool {
	return span/8 < len(e.Pending) && e.Pending[span/8]&(1<<(span%8)) != 0
}

// finish marks a span as done, and reports whether it was pending.
func (e *entry) finish(span int) bool {
	if !e.isPending(span) {
		return false
	}
	e.Pending[span/8] &^= 1 << (span % 8)
	e.pending--
	delete(e.Notes, span)
	return true
}

// setNote reports whether the span is pending, and so has the note.
func (e *entry) setNote(span int, note []byte) bool {
	if !e.isPending(span) {
		return false
	}
	if e.Notes == nil {
		e.Notes = map[int][]byte{}
	}
	e.Notes[span] = note
	return true
}

// isSparse reports whether the request is worth writing again without the spans that are
// done. One open start would otherwise keep its whole request for minutes.
func (e *entry) isSparse() bool { return e.pending <= e.stored/4 }

func (e *entry) stateChange() Change {
	value, _ := json.Marshal(e.state) // Numbers, texts and bytes have no way to fail.
	return Change{stateKey(e.slot), value}
}

// withoutDone returns a request in which the spans that are not pending are empty.
// So every span keeps its place.
func (e *entry) withoutDone(request []byte) []byte {
	span := -1
	return wire.RequestMessage.Rewrite(nil, request, func(dst []byte, m *wire.Member, f wire.Field) ([]byte, bool) {
		switch {
		case f.Tag == wire.GroupOldItem && m.Message == wire.ScopeSpansMessage:
			// pdata can carry this retired list of scopes, but does not count its spans.
			return dst, true
		case m.Message != wire.SpanMessage:
			return dst, false
		}
		span++
		if e.isPending(span) {
			return append(dst, f.Whole...), true
		}
		return wire.AppendBytes(dst, f.Tag, ""), true
	})
}
