package record_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/spanmark/spanmark/internal/recorder/record"
)

func pair(key string, n int) *commonpb.KeyValue {
	value := &commonpb.AnyValue{Value: &commonpb.AnyValue_IntValue{IntValue: int64(n)}}
	return &commonpb.KeyValue{Key: key, Value: value}
}

func childSpan() record.Span { return record.StartSpan(nil, &ids, &record.SpanHead{Parent: parent}) }

func TestSettlingLeavesNoTraceOfWhatWasReplaced(t *testing.T) {
	failed := &tracepb.Status{Code: tracepb.Status_STATUS_CODE_ERROR, Message: "secret"}
	fine := &tracepb.Status{Code: tracepb.Status_STATUS_CODE_OK}
	s := with(t, childSpan(),
		&tracepb.Span{Name: "secret", Status: failed, TraceState: "a=1"},
		&tracepb.Span{Name: "public", Status: fine})

	settled, _ := new(record.Settler).Append(nil, s, record.Unlimited)
	want := message(t, childSpan())
	want.Name, want.Status, want.TraceState = "public", fine, "a=1"
	equal(t, "span", message(t, settled), want)
	equal(t, "head", settled[:20], s[:20])
	equal(t, "Parent", settled.Parent(), parent)
	equal(t, "the secret is left", bytes.Contains(settled, []byte("secret")), false)
}

func TestSettlingKeepsTheFirstKeysAndTheNewestEventsAndLinks(t *testing.T) {
	s := with(t, childSpan(), &tracepb.Span{
		Attributes:             []*commonpb.KeyValue{pair("a", 1), pair("b", 2), pair("c", 3), pair("a", 4)},
		Events:                 []*tracepb.Span_Event{{Name: "old"}, {Name: "older than new"}, {Name: "new"}},
		Links:                  []*tracepb.Span_Link{{TraceState: "n=1"}},
		DroppedAttributesCount: 100, DroppedEventsCount: 200, DroppedLinksCount: 300,
	}, &tracepb.Span{DroppedAttributesCount: 10, DroppedEventsCount: 20, DroppedLinksCount: 30})

	limits := record.SpanCounts{Attributes: 2, Events: 1, Links: 0}
	settled, kept := new(record.Settler).Append(nil, s, limits)
	want := message(t, childSpan())
	want.Attributes = []*commonpb.KeyValue{pair("a", 4), pair("b", 2)}
	want.Events = []*tracepb.Span_Event{{Name: "new"}}
	want.DroppedAttributesCount, want.DroppedEventsCount, want.DroppedLinksCount = 111, 222, 331
	equal(t, "span", message(t, settled), want)
	equal(t, "kept", kept, limits)

	again, _ := new(record.Settler).Append(nil, settled, limits)
	equal(t, "the span when settled twice", again, settled)
}

// setAttribute is the SDK's rule, done plainly.
func setAttribute(span *tracepb.Span, kv *commonpb.KeyValue, limit int) {
	i := slices.IndexFunc(span.Attributes, func(have *commonpb.KeyValue) bool { return have.Key == kv.Key })
	switch {
	case i >= 0:
		span.Attributes[i] = kv
	case len(span.Attributes) == limit:
		span.DroppedAttributesCount++
	default:
		span.Attributes = append(span.Attributes, kv)
	}
}

// The settler searches a few keys and indexes more, and keeps its memory from span to span.
func TestOneSettlerSettlesSpansWithFewAndManyKeys(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var settler record.Settler
	for _, keys := range []int{100, 3, 32, 33, 100, 40} {
		for _, limit := range []int{-1, 0, 32, 35} {
			s, want := childSpan(), message(t, childSpan())
			for n := range 3 * keys {
				kv := pair(fmt.Sprint("key ", random.IntN(keys)), n)
				s = with(t, s, &tracepb.Span{Attributes: []*commonpb.KeyValue{kv}})
				setAttribute(want, kv, limit)
			}
			settled, kept := settler.Append(nil, s, record.SpanCounts{Attributes: limit})
			equal(t, fmt.Sprint(keys, " keys with the limit ", limit), message(t, settled), want)
			equal(t, "kept", kept, record.SpanCounts{Attributes: len(want.Attributes)})
		}
	}
}
