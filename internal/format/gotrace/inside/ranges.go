package inside

import (
	"strings"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/marker"
)

// The types of the markers for the runtime's own work, as [marker.Schema.Type] has them.
const (
	// TypePause is a stop of the world.
	TypePause = "go.pause"
	// TypeAssist is marking that a goroutine had to do before it could allocate.
	TypeAssist = "go.assist"
	// TypeMark is a cycle's concurrent mark phase.
	TypeMark = "go.mark"
)

// KeyPauseReason is the field of a pause that says why the world stopped.
const KeyPauseReason = "go.pause.reason"

// keyGoroutine is the field of an assist that names its goroutine, also on a track.
const keyGoroutine = "go.goroutine.id"

// The names of the last two types' markers, which are those that Go's own tools show.
const (
	NameAssist = "GC mark assist"
	NameMark   = "GC concurrent mark phase"
)

// The schemas of those types.
var (
	PauseSchema = &marker.Schema{Type: TypePause, Fields: []marker.Field{
		{Key: KeyPauseReason, Label: "Reason", Format: marker.FormatString},
	}}
	AssistSchema = &marker.Schema{Type: TypeAssist}
	MarkSchema   = &marker.Schema{Type: TypeMark}
)

// DescribePause makes m a stop of the world.
func DescribePause(m *marker.Marker, reason string) {
	m.Name, m.Schema, m.Category = "stop-the-world ("+reason+")", PauseSchema, "GC"
	m.Fields = []attribute.KeyValue{attribute.String(KeyPauseReason, reason)}
	if !strings.HasPrefix(reason, "GC ") {
		m.Category = "Other"
	}
}

func assistMarker(goroutine int64, assist period) marker.Marker {
	return marker.Marker{
		Name: NameAssist, Category: "GC", Schema: AssistSchema, Thread: marker.Thread{ID: goroutine},
		Phase: marker.Interval, Start: assist.start, End: assist.end,
		Fields: []attribute.KeyValue{attribute.Int64(keyGoroutine, goroutine)},
	}
}
