package record

import (
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/marker"
)

// A Place is where in the ring a record was written.
type Place struct {
	Sequence uint64
	Offset   uint32
}

// An Entry is a record of the ring as it was first written.
//
// When flight mode keeps a trace, each of its records is written again, behind a head
// of KindKept. The copy is owed to the backend, and has the original's id.
//
// A marker that is derived from the runtime's execution trace has such a head too. It may enter the ring
// late or never, so its id comes from [PlaceOfDerived] or [PlaceOfKey].
type Entry struct {
	Payload []byte
	Place
	// Kept says that the entry is from a copy of flight mode's. Incomplete says that it is a root
	// span, and that the ring may have lost some of its trace.
	Kept, Incomplete bool
	// IsDerived says that the entry is such a marker, and is not Kept. A recording can have it twice.
	IsDerived bool
	// IsProvisional says that such a marker stands in for those that its span gets when it has ended.
	// IsOfStarter says that a provisional one is of the goroutine that started its span. If another goroutine
	// ends the span, the marker belongs to the span around. See [Explained] for both.
	IsProvisional, IsOfStarter bool
	// Reason says why the entry is sent although it was not sampled.
	Reason keep.Reason
}

const (
	keptFlags    = 1
	keptSequence = 2
	keptOffset   = 10
	keptPayload  = 14

	flagIncomplete    = 1 << 0
	flagIsDerived     = 1 << 1
	flagIsProvisional = 1 << 2
	flagIsOfStarter   = 1 << 3
	// reasonShift is where the reason lies in the flags.
	reasonShift = 4
)

// EntryOf returns the entry for a record at a place.
func EntryOf(payload []byte, at Place) Entry {
	if KindOf(payload) != KindKept || len(payload) < keptPayload {
		return Entry{Payload: payload, Place: at}
	}
	flags := payload[keptFlags]
	return Entry{
		Payload: payload[keptPayload:],
		Place:   Place{le.Uint64(payload[keptSequence:]), le.Uint32(payload[keptOffset:])},
		Kept:    flags&flagIsDerived == 0, IsDerived: flags&flagIsDerived != 0,
		IsProvisional: flags&flagIsProvisional != 0, IsOfStarter: flags&flagIsOfStarter != 0,
		Incomplete: flags&flagIncomplete != 0, Reason: keep.Reason(flags >> reasonShift),
	}
}

// AppendKept appends a record of KindKept for the entry.
func (e *Entry) AppendKept(dst []byte) []byte {
	flags := byte(e.Reason) << reasonShift
	if e.Incomplete {
		flags |= flagIncomplete
	}
	if e.IsDerived {
		flags |= flagIsDerived
	}
	if e.IsProvisional {
		flags |= flagIsProvisional
	}
	if e.IsOfStarter {
		flags |= flagIsOfStarter
	}
	dst = append(dst, byte(KindKept), flags)
	dst = le.AppendUint64(dst, e.Sequence)
	dst = le.AppendUint32(dst, e.Offset)
	return append(dst, e.Payload...)
}

// The sequences of derived markers lie past those of all chunks. The upper half of them is for keys.
const (
	firstDerivedSequence = 1 << 47
	keySequences         = 1 << 46
)

// PlaceOfDerived returns the place of a run's nth derived marker. No record of a ring has it.
func PlaceOfDerived(n uint64) Place { return Place{Sequence: firstDerivedSequence + n} }

// PlaceOfKey returns the place of a derived marker that may be made several times, from a hash of what it is.
func PlaceOfKey(key uint64) Place {
	return Place{Sequence: firstDerivedSequence + keySequences + key>>16%keySequences, Offset: uint32(uint16(key))}
}

// KeptDerived returns a copy of an unsampled derived marker's record that is owed for a reason.
func KeptDerived(payload []byte, reason keep.Reason) []byte {
	entry := EntryOf(payload, Place{})
	entry.Reason = reason
	kept := entry.AppendKept(nil)
	kept[keptPayload+markerFlags] &^= flagUnsampled
	return kept
}

// ID returns the id of a marker at this place that has none of its own.
func (p Place) ID(run uint64) uint64 { return PositionID(run, p.Sequence, p.Offset) }

// Flagged returns the entry's span with the attributes that say how it was kept. If
// there are any, the result is a copy.
func (e *Entry) Flagged(s Span) Span {
	if e.Reason != keep.NotKept {
		s = keep.AppendMarks(s.Head(), s.Fields(), e.Reason)
	}
	if e.Incomplete {
		s = wire.AppendFlag(s[:len(s):len(s)], marker.KeyIncomplete)
	}
	return s
}

// MarkKept gives a decoded marker of a kept trace the attributes that its spans have. An
// instant becomes an event of such a span, and needs none.
func MarkKept(m *marker.Marker, reason keep.Reason) {
	if reason != keep.NotKept && m.Phase != marker.Instant {
		m.Fields = append(m.Fields, reason.Marks()...)
	}
}
