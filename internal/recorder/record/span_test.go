package record_test

import (
	"bytes"
	"testing"

	"go.opentelemetry.io/otel/trace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/spanmark/spanmark/internal/recorder/record"
)

// with appends to a span record the fields that the official encoder writes for each part.
func with(t *testing.T, s record.Span, parts ...*tracepb.Span) record.Span {
	t.Helper()
	for _, part := range parts {
		var err error
		s, err = proto.MarshalOptions{}.MarshalAppend(s, part)
		if err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func message(t *testing.T, s record.Span) *tracepb.Span {
	t.Helper()
	span := new(tracepb.Span)
	unmarshal(t, s.Message(), span)
	return span
}

func TestASpanIsAHeadAndAnOTLPMessage(t *testing.T) {
	s := record.StartSpan(nil, &ids, &record.SpanHead{
		Parent: parent, Start: 100, Goroutine: 0x0708, Scope: 0x0506,
		Flags: trace.FlagsSampled, ParentFlags: 3, Remote: true, Kind: trace.SpanKindServer,
	})
	equal(t, "the end while it is open", s.End(), 0)
	s.AddChild()
	s.AddChild()
	s.SetEnd(250)
	s = with(t, s, &tracepb.Span{Name: "first"}, &tracepb.Span{Name: "last"})

	equal(t, "head", []byte(s[:20]), fromHex("01 01 03 00", "06050000", "0807000000000000", "02000000"))
	equal(t, "message", message(t, s), &tracepb.Span{
		TraceId: ids.Trace[:], SpanId: ids.Span[:], ParentSpanId: parent[:], Name: "last",
		StartTimeUnixNano: 100, EndTimeUnixNano: 250, Flags: 0x301, Kind: tracepb.Span_SPAN_KIND_SERVER,
	})
	equal(t, "IDs", s.IDs(), ids)
	equal(t, "Parent", s.Parent(), parent)
	equal(t, "Name", s.Name(), "last")
	equal(t, "Start", s.Start(), 100)
	equal(t, "End", s.End(), 250)
	equal(t, "Scope", s.Scope(), 0x0506)
	equal(t, "Goroutine", s.Goroutine(), 0x0708)
	equal(t, "Children", s.Children(), 2)
	equal(t, "ParentFlags", s.ParentFlags(), 3)
	equal(t, "Sampled", s.Sampled(), true)
}

func TestOnlyASpanWithAParentInItsProcessIsNoLocalRoot(t *testing.T) {
	for name, c := range map[string]struct {
		head record.SpanHead
		want bool
	}{
		"no parent":     {record.SpanHead{}, true},
		"remote parent": {record.SpanHead{Parent: parent, Remote: true}, true},
		"local parent":  {record.SpanHead{Parent: parent}, false},
	} {
		// The name lies where a parent's id would, and is as long.
		s := with(t, record.StartSpan(nil, &ids, &c.head), &tracepb.Span{Name: "12345678"})
		equal(t, name+": LocalRoot", s.LocalRoot(), c.want)
		equal(t, name+": Parent", s.Parent(), c.head.Parent)
		equal(t, name+": Sampled", s.Sampled(), false)
	}
}

func TestASpanKeepsNothingOfTheMemoryThatItReuses(t *testing.T) {
	for _, head := range []record.SpanHead{{}, {Parent: parent}} {
		used := bytes.Repeat([]byte{0xff}, 200)
		s := record.StartSpan(used, &ids, &head)
		equal(t, "span", s, record.StartSpan(nil, &ids, &head))
		equal(t, "it is in the given memory", &s[0] == &used[0], true)
	}
}

func TestASpanHasNoTimeBefore1970(t *testing.T) {
	s := record.StartSpan(nil, &ids, &record.SpanHead{Start: -5})
	s.SetEnd(-1)
	equal(t, "times", []int64{s.Start(), s.End()}, []int64{0, 0})
}

func TestAsSpanRefusesACutHeadAndOtherKinds(t *testing.T) {
	whole := record.StartSpan(nil, &ids, &record.SpanHead{})
	for n := range len(whole) + 1 {
		if _, ok := record.AsSpan(whole[:n]); ok != (n == len(whole)) {
			t.Errorf("%d of %d bytes: got %t", n, len(whole), ok)
		}
	}
	whole[0] = byte(record.KindInstant)
	if _, ok := record.AsSpan(whole); ok {
		t.Error("a marker is taken for a span")
	}
}
