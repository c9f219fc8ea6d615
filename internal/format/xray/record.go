package xray

import "strconv"

// A record is what both modes say of one moment of a thread.
type record struct {
	kind kind
	cpu  uint16
	// eventType is the number that the program gave a typed event.
	eventType uint16
	function  uint32
	ticks     uint64
	argument  uint64
	payload   []byte
}

// A kind is a function record's own number, or metadata plus a metadata record's.
type kind uint8

const (
	kindEnter kind = iota
	kindExit
	kindTailExit
	kindEnterArg
)

const metadata kind = 128

const (
	kindNewBuffer kind = metadata + iota
	kindEndOfBuffer
	kindNewCPU
	kindTSCWrap
	kindWallTime
	kindCustomEvent
	kindArgument
	kindExtents
	kindTypedEvent
	kindPID
)

var kindNames = map[kind]string{
	kindEnter:       "function-enter",
	kindExit:        "function-exit",
	kindTailExit:    "function-tail-exit",
	kindEnterArg:    "function-enter-arg",
	kindNewBuffer:   "new-buffer",
	kindEndOfBuffer: "end-of-buffer",
	kindNewCPU:      "new-cpu",
	kindTSCWrap:     "tsc-wrap",
	kindWallTime:    "wall-time",
	kindCustomEvent: "custom-event",
	kindArgument:    "call-argument",
	kindExtents:     "buffer-extents",
	kindTypedEvent:  "typed-event",
	kindPID:         "process-id",
}

func (k kind) String() string {
	if name, ok := kindNames[k]; ok {
		return name + " record"
	}
	if k >= metadata {
		return "metadata record of kind " + strconv.Itoa(int(k-metadata))
	}
	return "function record of kind " + strconv.Itoa(int(k))
}

// timed reports whether a record of the kind is a moment of the program.
func (k kind) timed() bool { return k <= kindEnterArg || k == kindCustomEvent || k == kindTypedEvent }
