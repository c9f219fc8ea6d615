// Package journal keeps on disk the spans that a component has acknowledged and
// not yet passed on, so that it can take them up again after a kill.
//
// A component stores each request with [Journal.Append] before it answers, and gets
// a [Ticket] for each span. It hands a ticket back with [Journal.Done] once the next
// consumer has the span. When it starts, [Journal.Replay] gives it the spans whose
// tickets are still out. So a kill loses nothing, and repeats only what was passed
// on and not yet marked as done.
//
// What a component has learnt from spans that are done it can keep too: as a note on
// a pending span, or as a memo, which has a ticket of its own. See [Journal.Apply].
//
// A request or a memo lies in a numbered slot, which is used again once all its tickets
// are done. The store has these keys:
//
//	head       JSON: the version of this layout, and the number of slots
//	request/N  the request in slot N as OTLP protobuf in an S2 block, where spans that are done may be empty
//	state/N    JSON: the request's place in the order, its metadata, its pending spans and notes; or a memo
//	own/KEY    what the component gave to [Journal.SetValue]
//
// A nil *Journal stores nothing, and gives out no tickets.
package journal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/klauspost/compress/s2"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/collector/relay"
	"github.com/spanmark/spanmark/internal/otlp/backoff"
)

// A Journal is safe for concurrent use.
type Journal struct {
	store  Store
	status *relay.Status

	// mu guards the rest and all entries, and is held while the store is written.
	mu sync.Mutex
	// slots is how many slots there are, and free lists those without a request.
	slots int
	free  []int
	// slotsInHead is how many slots the store knows of.
	slotsInHead int
	// lastOrder is the order of the latest request.
	lastOrder int64
	// changed lists the entries whose state in the store is out of date.
	changed []*entry
	// retry saves them after a failure.
	retry  *time.Timer
	closed bool
}

// A Ticket stands for one stored span, or for a memo.
type Ticket struct {
	entry *entry
	// span is the span's place in its request.
	span int
}

// TicketSize is the memory that a ticket takes.
const TicketSize = 16

var errClosed = errors.New("the storage is closed")

// The causes of a bad [relay.Status].
const (
	cannotAppend   = "storage: append"
	cannotSetValue = "storage: set value"
	cannotSave     = "storage: save"
)

// New returns a journal that tells status when the store fails. Call [Journal.Replay] first.
func New(store Store, status *relay.Status) *Journal {
	return &Journal{store: store, status: status}
}

// Append stores spans of td, and returns their tickets in order. wanted says for
// each span of td whether it is stored; nil stands for all. The error is one that may pass.
func (j *Journal) Append(metadata map[string][]string, td ptrace.Traces, wanted []bool) ([]Ticket, error) {
	if j == nil {
		return nil, nil
	}
	e, tickets := newEntry(metadata, td.SpanCount(), wanted)
	if len(tickets) == 0 {
		return nil, nil
	}
	request, _ := (&ptrace.ProtoMarshaler{}).MarshalTraces(td) // It has no way to fail.
	if slices.Contains(wanted, false) {
		request = e.withoutDone(request)
	}
	request = compress(request)

	j.mu.Lock()
	defer j.mu.Unlock()
	err := j.insert(e, request)
	if err != nil {
		err = fmt.Errorf("cannot write to the storage: %w", err)
		tickets = nil
	}
	j.status.Set(cannotAppend, err)
	return tickets, err
}

// ForgoAppend says that what [Journal.Append] failed to store needs no storing any more. It ends that bad status.
func (j *Journal) ForgoAppend() { j.status.Set(cannotAppend, nil) }

// insert gives an entry a slot, and stores it.
func (j *Journal) insert(e *entry, request []byte) error {
	if j.closed {
		return errClosed
	}
	j.place(e)
	err := j.write([]Change{{requestKey(e.slot), request}, e.stateChange()})
	if err != nil {
		j.free = append(j.free, e.slot)
	}
	return err
}

// place gives an entry a slot, and the last place in the order.
func (j *Journal) place(e *entry) {
	j.lastOrder++
	e.Order = j.lastOrder
	if len(j.free) == 0 {
		e.slot = j.slots
		j.slots++
		return
	}
	e.slot = j.free[len(j.free)-1]
	j.free = j.free[:len(j.free)-1]
}

// write makes changes to slots, and brings the head up to date.
func (j *Journal) write(changes []Change) error {
	if j.slots != j.slotsInHead {
		changes = append(changes, headChange(j.slots))
	}
	err := j.store.Write(context.Background(), changes)
	if err == nil {
		j.slotsInHead = j.slots
	}
	return err
}

// SetValue stores something of the component's own. The error is one that may pass.
func (j *Journal) SetValue(key string, value []byte) error {
	if j == nil {
		return nil
	}
	err := j.store.Write(context.Background(), []Change{{ownKey(key), value}})
	if err != nil {
		err = fmt.Errorf("cannot write to the storage: %w", err)
	}
	j.status.Set(cannotSetValue, err)
	return err
}

// Value returns what [Journal.SetValue] last stored under a key, or nil.
func (j *Journal) Value(key string) ([]byte, error) {
	if j == nil {
		return nil, nil
	}
	return j.store.Get(context.Background(), ownKey(key))
}

// NewMemo returns the ticket of a memo, whose content is the note that [Journal.Apply] gives it.
func (j *Journal) NewMemo(metadata map[string][]string) Ticket {
	e, tickets := newEntry(metadata, 1, nil)
	e.IsMemo = true
	j.mu.Lock()
	defer j.mu.Unlock()
	j.place(e)
	return tickets[0]
}

// A Note is bytes that the replay of a span or a memo brings along.
type Note struct {
	Ticket Ticket
	Data   []byte
}

// Done removes spans from the store, all or none. If the store fails, the journal keeps trying.
func (j *Journal) Done(tickets []Ticket) { j.Apply(nil, tickets) }

// Apply is [Journal.Done], but sets notes in the same write. A note replaces the ticket's earlier one.
func (j *Journal) Apply(notes []Note, done []Ticket) {
	if len(notes) == 0 && len(done) == 0 {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, n := range notes {
		if n.Ticket.entry.setNote(n.Ticket.span, n.Data) {
			j.markChanged(n.Ticket.entry)
		}
	}
	for _, t := range done {
		if t.entry.finish(t.span) {
			j.markChanged(t.entry)
		}
	}
	j.saveOrRetry()
}

func (j *Journal) markChanged(e *entry) {
	if !e.changed {
		e.changed = true
		j.changed = append(j.changed, e)
	}
}

// saveOrRetry is called with j.mu held.
func (j *Journal) saveOrRetry() {
	if j.closed {
		return
	}
	err := j.save()
	j.status.Set(cannotSave, err)
	if err == nil || j.retry != nil {
		return
	}
	j.retry = time.AfterFunc(backoff.MaxPause, func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.retry = nil
		j.saveOrRetry()
	})
}

// save brings the store up to date. The caller holds j.mu.
func (j *Journal) save() error {
	if len(j.changed) == 0 {
		return nil
	}
	var changes []Change
	for _, e := range j.changed {
		if e.pending == 0 {
			changes = append(changes, Change{Key: requestKey(e.slot)}, Change{Key: stateKey(e.slot)})
		} else {
			changes = append(changes, e.stateChange())
		}
	}
	if err := j.write(changes); err != nil {
		return fmt.Errorf("cannot note in the storage what was passed on, which a restart would repeat: %w", err)
	}
	for _, e := range j.changed {
		e.changed = false
		if e.pending == 0 {
			j.free = append(j.free, e.slot)
		} else if e.isSparse() {
			j.compact(e)
		}
	}
	clear(j.changed)
	j.changed = j.changed[:0]
	return nil
}

// compact frees the room of an entry's spans that are done. It only saves room, so it may fail.
func (j *Journal) compact(e *entry) {
	ctx := context.Background()
	compressed, err := j.store.Get(ctx, requestKey(e.slot))
	if err != nil {
		return
	}
	request, err := s2.Decode(nil, compressed)
	if err != nil {
		return
	}
	if j.store.Write(ctx, []Change{{requestKey(e.slot), compress(e.withoutDone(request))}}) == nil {
		e.stored = e.pending
	}
}

// compress pays for itself, since file_storage writes a value again whenever its neighbour changes.
func compress(request []byte) []byte { return s2.Encode(nil, request) }

// Close saves and closes the store, within the bounds of [relay.Finish]. A second call does nothing.
func (j *Journal) Close(ctx context.Context) error {
	if j == nil {
		return nil
	}
	return relay.Finish(ctx, func() error {
		j.mu.Lock()
		defer j.mu.Unlock()
		if j.closed {
			return nil
		}
		j.closed = true
		if j.retry != nil {
			j.retry.Stop()
		}
		return errors.Join(j.save(), j.store.Close(ctx))
	})
}
