package record

import (
	"github.com/spanmark/spanmark/internal/otlp/wire"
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
type Entry struct {
	Payload []byte
	Place
	// Kept says that the entry is from such a copy. Incomplete says that it is a root
	// span, and that the ring may have lost some of its trace.
	Kept, Incomplete bool
}

const (
	keptFlags    = 1
	keptSequence = 2
	keptOffset   = 10
	keptPayload  = 14

	flagIncomplete = 1 << 0
)

// EntryOf returns the entry for a record at a place.
func EntryOf(payload []byte, at Place) Entry {
	if KindOf(payload) != KindKept || len(payload) < keptPayload {
		return Entry{Payload: payload, Place: at}
	}
	return Entry{
		Payload:    payload[keptPayload:],
		Place:      Place{le.Uint64(payload[keptSequence:]), le.Uint32(payload[keptOffset:])},
		Kept:       true,
		Incomplete: payload[keptFlags]&flagIncomplete != 0,
	}
}

// AppendKept appends a record of KindKept for the entry.
func (e *Entry) AppendKept(dst []byte) []byte {
	var flags byte
	if e.Incomplete {
		flags = flagIncomplete
	}
	dst = append(dst, byte(KindKept), flags)
	dst = le.AppendUint64(dst, e.Sequence)
	dst = le.AppendUint32(dst, e.Offset)
	return append(dst, e.Payload...)
}

// ID returns the id of a marker that has none of its own.
func (e *Entry) ID(run uint64) uint64 { return PositionID(run, e.Sequence, e.Offset) }

// AppendFlags appends to a span's fields the attributes that say how it was kept.
func (e *Entry) AppendFlags(fields []byte) []byte {
	if e.Kept {
		fields = wire.AppendFlag(fields, marker.KeyKept)
	}
	if e.Incomplete {
		fields = wire.AppendFlag(fields, marker.KeyIncomplete)
	}
	return fields
}
