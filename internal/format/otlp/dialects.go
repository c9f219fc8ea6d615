package otlp

import (
	"math"
	"strconv"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/jsonstream"
	"github.com/spanmark/spanmark/internal/format/logscan"
	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// This file has the ways in which programs write OTLP as JSON, besides the specified one.

// JSON is OTLP JSON, of any signal.
var JSON = jsonstream.Format{
	Form: logscan.Form{
		Signatures: []string{
			"resourceSpans.", "resource_spans.", "ResourceSpans.", "scopeSpans.", "scope_spans.", "ScopeSpans.",
			"instrumentationLibrarySpans.", "instrumentation_library_spans.",
			"batches.resource", "batches.scopeSpans", "batches.instrumentationLibrarySpans",
			"result.resourceSpans", "result.resource_spans", "trace.resourceSpans", "trace.batches",
			"resourceMetrics.", "resource_metrics.", "scopeMetrics.", "resourceLogs.", "resource_logs.", "scopeLogs.",
			// A span by itself is not read, but must not pass for other output.
			"spanId endTimeUnixNano",
		},
		Telltales: []string{"scopeSpans", "scope_spans", "endTimeUnixNano", "end_time_unix_nano", "stringValue"},
	},
	NewReader: func(opt format.Options, sink format.Sink) jsonstream.RecordReader { return newReader(opt, sink) },
}

// unknown reads a member that the message m does not have.
func (t transcoder) unknown(m *wire.Message, name []byte) {
	if m != wire.AnyValueMessage {
		t.d.SkipUnknown()
		return
	}
	if !spells(name, "value") {
		t.unknownType()
		return
	}
	// Go's encoding/json writes protobuf's oneof as an object in a member "Value".
	for name := range t.d.Object() {
		if f := named(m, name); f != nil {
			t.field(f)
		} else {
			t.unknownType()
		}
	}
}

func (t transcoder) unknownType() {
	isNull := t.d.Kind() == 'n'
	t.d.Skip()
	if !isNull && !t.d.Failed() {
		t.d.Damagef("left out an attribute's value of an unknown type")
	}
}

// uint reads a whole number, which may be a Long.
func (t transcoder) uint() uint64 {
	if t.d.Kind() != '{' {
		return t.d.Uint()
	}
	bits, _, _ := t.long()
	return bits
}

// longValue transcodes an attribute's integer that is a Long.
func (t transcoder) longValue(f *wire.Member) {
	bits, unsigned, ok := t.long()
	switch {
	case !ok:
	case unsigned && bits > math.MaxInt64:
		t.buf = wire.AppendBytes(t.buf, wire.ValueString, strconv.FormatUint(bits, 10))
	default:
		t.number(f, bits)
	}
}

// long reads a number as JavaScript's Long is written: as two halves of 32 bits,
// each with or without a sign.
func (t transcoder) long() (bits uint64, unsigned, ok bool) {
	var low, high uint32
	var hasLow, hasHigh bool
	half := func() (uint32, bool) {
		n, ok := jsonstream.ParseInt(t.d.Text())
		return uint32(n), ok && n >= math.MinInt32 && n <= math.MaxUint32
	}
	for name := range t.d.Object() {
		switch string(name) {
		case "low":
			low, hasLow = half()
		case "high":
			high, hasHigh = half()
		case "unsigned":
			unsigned = string(t.d.Text()) == "true"
		default:
			t.d.Skip()
		}
	}
	if hasLow && hasHigh {
		return uint64(high)<<32 | uint64(low), unsigned, true
	}
	if !t.d.Failed() {
		t.d.Damagef("found an object that is no number of a low and a high half")
	}
	return 0, false, false
}
