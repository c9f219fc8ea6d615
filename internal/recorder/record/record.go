// Package record says what the recorder's records hold: spans, markers, and the
// definitions that they refer to. Package ring stores them, and
// docs/recording-format.md specifies the bytes.
package record

import (
	"encoding/binary"
	"errors"
	"strconv"
)

// A Kind is the first byte of a record.
type Kind uint8

// The kinds of record.
const (
	KindSpan Kind = iota + 1

	KindInstant
	KindInterval
	KindStart
	KindEnd
	// KindBegin is the start of an interval whose writer will repeat it whole,
	// with the same id, as a KindFinish.
	KindBegin
	KindFinish

	KindResource
	KindScope
	KindType
	KindSymbol
	KindEntity

	// KindKept is a copy of an unsampled span or marker, or a derived marker: see [Entry].
	KindKept
	// KindStacks says where some goroutines stood: see [Stacks].
	KindStacks
	// KindDecision says that a trace is kept: see [Decision].
	KindDecision
	// KindPack holds markers that wait for room in the ring: see [Pack].
	KindPack
	// KindExplained says when the waits of a span were read: see [Explained].
	KindExplained
)

var kindNames = [...]string{
	"empty", "span",
	"instant", "interval", "start", "end", "begin", "finish",
	"resource", "scope", "type", "symbol", "entity", "kept", "stacks", "decision", "pack", "explained",
}

func (k Kind) String() string {
	if int(k) < len(kindNames) {
		return kindNames[k]
	}
	return "kind " + strconv.Itoa(int(k))
}

// KindOf returns the kind of a record, or zero for an empty one.
func KindOf(payload []byte) Kind {
	if len(payload) == 0 {
		return 0
	}
	return Kind(payload[0])
}

// IsMarker reports whether records of this kind are markers.
func (k Kind) IsMarker() bool { return k >= KindInstant && k <= KindFinish }

var (
	le       = binary.LittleEndian
	errShort = errors.New("it ends early")
)
