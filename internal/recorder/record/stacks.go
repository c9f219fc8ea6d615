package record

import (
	"encoding/json"

	"github.com/spanmark/spanmark/internal/recorder/traceback"
)

// Stacks returns the record that says where some goroutines stood at a Unix time.
func Stacks(unixNano int64, stand *traceback.Stand) []byte {
	encoded, _ := json.Marshal(stand) // Strings and integers always encode.
	return append(definition(KindStacks, uint64(unixNano)), encoded...)
}

// DecodeStacks reads a record of KindStacks.
func DecodeStacks(payload []byte) (unixNano int64, stand *traceback.Stand, err error) {
	if len(payload) < definitionHead {
		return 0, nil, errShort
	}
	stand = new(traceback.Stand)
	return int64(le.Uint64(payload[1:])), stand, json.Unmarshal(payload[definitionHead:], stand)
}

// GoroutineOf returns the goroutine that began a span or an interval, and when. It returns
// zeros for any other record, and for an interval on a track.
func GoroutineOf(payload []byte) (id, start int64) {
	if s, ok := AsSpan(payload); ok {
		return s.Goroutine(), s.Start()
	}
	if m, ok := AsMarker(payload); ok && m.Thread() > 0 {
		return m.Thread(), m.Time()
	}
	return 0, 0
}
