package main

import (
	"encoding/binary"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

// equalCalls returns a basic XRay log in which each of two threads calls one
// function ten times.
func equalCalls() string {
	log := binary.LittleEndian.AppendUint64([]byte{3, 0, 0, 0, 3, 0, 0, 0}, 1e9)
	log = append(log, make([]byte, 16)...)
	for i := range uint64(40) {
		exit, thread := byte(i%2), byte(1+i/20)
		log = binary.LittleEndian.AppendUint64(append(log, 0, 0, 0, exit, 1, 0, 0, 0), 1.8e18+i*i*2000)
		log = append(log, thread, 0, 0, 0, 9, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0)
	}
	return string(log)
}

// Mapped spans reach protobuf without being decoded, unless a flag needs whole traces.
func TestProtobufHoldsTheSameCallsAsJSON(t *testing.T) {
	inFolder(t, map[string]string{"calls": equalCalls()})
	oneTrace := converted(t, "calls")[0].TraceID().String()
	for _, tc := range []struct {
		flags []string
		wrote string
	}{
		{nil, "wrote 22 spans"},
		{[]string{"--redact", "xray.*"}, "wrote 22 spans"},
		{[]string{"--trace", oneTrace}, "wrote 11 spans"},
		{[]string{"--slowest", "1"}, "wrote 11 spans"},
	} {
		spanmark(t, "", append([]string{"convert", "calls", "-o", "calls.binpb"}, tc.flags...)...).want(t, 0, tc.wrote)
		got := spanmark(t, "", "convert", "calls.binpb", "--to", "otlp-json", "-o", "-").want(t, 0).stdout
		want := spanmark(t, "", append([]string{"convert", "calls", "--to", "otlp-json", "-o", "-"}, tc.flags...)...).
			want(t, 0).stdout
		diff := cmp.Diff(tracegen.Canonical(t, parseLines(t, want)...), tracegen.Canonical(t, parseLines(t, got)...))
		if diff != "" {
			t.Errorf("%v: %s", tc.flags, diff)
		}
	}
}
