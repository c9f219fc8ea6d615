package markermapprocessor

import (
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/collector/journal"
	"github.com/spanmark/spanmark/internal/mapper"
)

// A ledger has the journal's ticket for each marker of one stream, from the time that
// the stream numbers the marker until it is safe to forget. Without storage it stays empty.
type ledger struct {
	journal *journal.Journal
	// pages has the tickets by their markers' numbers. Those come and go in runs, so a
	// map of pages saves the cache miss that a map of tickets costs for each.
	pages map[int64]*page
	// dropped lists what rules dropped, oldest first. It stays stored until the markers
	// under it have left, since after a restart those need it to find their parent.
	dropped []droppedMarker
}

const pageSize = 16

type page struct {
	tickets [pageSize]journal.Ticket
	// used counts the tickets that have not been taken.
	used int
}

type droppedMarker struct {
	number int64
	at     time.Time
}

// droppedSize estimates the memory of a dropped marker in the ledger.
const droppedSize = 80

func (l *ledger) put(number int64, ticket journal.Ticket) {
	p := l.pages[number/pageSize]
	if p == nil {
		p = new(page)
		l.pages[number/pageSize] = p
	}
	p.tickets[number%pageSize] = ticket
	p.used++
}

// take removes the tickets of markers. No marker is taken twice.
func (l *ledger) take(numbers []int64) []journal.Ticket {
	if len(l.pages) == 0 {
		return nil
	}
	tickets := make([]journal.Ticket, len(numbers))
	for i, number := range numbers {
		p := l.pages[number/pageSize]
		tickets[i] = p.tickets[number%pageSize]
		p.used--
		if p.used == 0 {
			delete(l.pages, number/pageSize)
		}
	}
	return tickets
}

func (l *ledger) noteDrop(number int64) {
	l.dropped = append(l.dropped, droppedMarker{number, time.Now()})
}

// takeDropped removes the tickets of the markers that were dropped by a given time.
func (l *ledger) takeDropped(by time.Time) []journal.Ticket {
	var numbers []int64
	for len(l.dropped) > 0 && !l.dropped[0].at.After(by) {
		numbers = append(numbers, l.dropped[0].number)
		l.dropped = l.dropped[1:]
	}
	return l.take(numbers)
}

// A promise is stored as the note of its start: the trace id, the parent's id, and
// a byte that is 1 if the interval gets written.
const (
	traceEnd    = len(trace.TraceID{})
	parentEnd   = traceEnd + len(trace.SpanID{})
	promiseSize = parentEnd + 1
)

func (l *ledger) notePromise(number int64, p mapper.Promise) {
	note := make([]byte, promiseSize)
	copy(note, p.Trace[:])
	copy(note[traceEnd:], p.Parent[:])
	if p.GetsWritten {
		note[parentEnd] = 1
	}
	l.journal.Note(l.pages[number/pageSize].tickets[number%pageSize], note)
}

// promiseIn reports false if the note holds none.
func promiseIn(note []byte) (mapper.Promise, bool) {
	if len(note) != promiseSize {
		return mapper.Promise{}, false
	}
	return mapper.Promise{
		Trace:       trace.TraceID(note[:traceEnd]),
		Parent:      trace.SpanID(note[traceEnd:parentEnd]),
		GetsWritten: note[parentEnd] == 1,
	}, true
}
