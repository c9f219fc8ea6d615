package redact

import (
	"strings"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// Editor returns an editor of encoded OTLP that puts [Text] for each hidden value.
func Editor(hides func(key []byte) bool) wire.Editor {
	return func(dst []byte, member *wire.Member, f wire.Field) ([]byte, bool) {
		if member.Message != wire.KeyValueMessage {
			return dst, false
		}
		key, _, _ := wire.SplitAttribute(f.Content)
		if !hides(key) {
			return dst, false
		}
		hidden := attribute.String(string(key), Text)
		return wire.AppendAttribute(dst, f.Tag, &hidden, wire.NoLimits), true
	}
}

var (
	hideAllButFlags = Editor(func(key []byte) bool { return !IsFlag(string(key)) })

	statusMessage  = wire.SpanMessage.Member(wire.SpanStatus).Message.Member(wire.StatusMessage)
	spanTraceState = wire.SpanMessage.Member(wire.SpanTraceState)
)

// Withhold is an editor that leaves of a span or a scope only names, ids, times and flags.
func Withhold(dst []byte, member *wire.Member, f wire.Field) ([]byte, bool) {
	switch {
	case member == statusMessage && len(f.Content) > 0:
		return wire.AppendText(dst, f.Tag, Text), true
	case member.Name == spanTraceState.Name: // A link has one too.
		return dst, true
	}
	return hideAllButFlags(dst, member, f)
}

// WithholdOfResource is an editor that leaves of a resource what a backend files spans by.
var WithholdOfResource = Editor(func(encoded []byte) bool {
	key := string(encoded)
	for _, prefix := range []string{"service.", "telemetry.", "deployment.environment"} {
		if strings.HasPrefix(key, prefix) {
			return false
		}
	}
	return !IsFlag(key)
})
