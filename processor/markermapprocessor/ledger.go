package markermapprocessor

import (
	"maps"
	"slices"

	"github.com/spanmark/spanmark/internal/collector/journal"
	"github.com/spanmark/spanmark/internal/mapper"
)

// A ledger has the journal's ticket for each marker and memo of one stream, from the time
// that the stream names it until it is safe to forget. Without storage it stays empty.
type ledger struct {
	journal *journal.Journal
	// metadata is the tenant's.
	metadata map[string][]string
	memos    map[mapper.MemoKey]journal.Ticket
	// pages has the tickets by their markers' numbers. Those come and go in runs, so a
	// map of pages saves the cache miss that a map of tickets costs for each.
	pages map[int64]*page
}

const pageSize = 16

type page struct {
	tickets [pageSize]journal.Ticket
	// used counts the tickets that have not been taken.
	used int
}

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

// resolve returns an edit of the stream's in the journal's terms.
func (l *ledger) resolve(edit *mapper.Edit) (notes []journal.Note, done []journal.Ticket) {
	for _, note := range edit.Notes {
		// The marker may have left since, as the event of an ordinary span.
		p := l.pages[note.Number/pageSize]
		if p != nil && p.tickets[note.Number%pageSize] != (journal.Ticket{}) {
			notes = append(notes, journal.Note{Ticket: p.tickets[note.Number%pageSize], Data: note.Data})
		}
	}
	done = l.take(edit.Dropped)
	for _, memo := range edit.Memos {
		ticket, isKnown := l.memos[memo.Key]
		if !isKnown {
			ticket = l.journal.NewMemo(l.metadata)
			l.memos[memo.Key] = ticket
		}
		if memo.Data == nil {
			done = append(done, ticket)
			delete(l.memos, memo.Key)
		} else {
			notes = append(notes, journal.Note{Ticket: ticket, Data: memo.Data})
		}
	}
	return notes, done
}

func (l *ledger) memoTickets() []journal.Ticket { return slices.Collect(maps.Values(l.memos)) }
