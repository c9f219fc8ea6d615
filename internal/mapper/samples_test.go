package mapper_test

import (
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

func TestTheSamplesOfOneStackInOneSpanAreMerged(t *testing.T) {
	sample := func(stack string, at int64) mark {
		m := instant("s", at).with(attribute.Int(marker.KeySampleWeight, 10), attribute.Int(marker.KeySampleCount, 1))
		m.Stack = stack
		return m
	}
	plain := instant("s", 7)
	plain.Stack = "f"
	f := mapFile(t, "", interval("a", 0, 10), interval("b", 11, 20),
		sample("f", 3), sample("g", 2), sample("f", 1), sample("f", 5), plain, plain, sample("f", 12))
	f.want(t, "<main>(a(*s *s *s *s) b(*s))")

	var got []string
	for _, e := range f.one(t, "a").Events().All() {
		attr := func(key string) string { return spantest.Attr(e.Attributes(), key) }
		got = append(got, attr(marker.KeyStack)+" "+attr(marker.KeySampleCount)+" "+attr(marker.KeySampleWeight))
	}
	equal(t, "events", got, []string{"f 3 30", "g 1 10", "f  ", "f  "})
	equal(t, "first time", int64(f.one(t, "a").Events().At(0).Timestamp()), ms(1))
	equal(t, "samples merged", f.Stats().Merged, 2)
	equal(t, "markers held", f.Stats().Held.Markers, 0)
}

func TestAStreamMergesSamplesOfAnyWeightAndGivesBackThoseWithoutRoom(t *testing.T) {
	sample := func(stack string, at int64, count int) mark {
		m := instant(stack, at).underSpan()
		m.Stack = strings.Repeat(stack, 1000)
		return m.with(attribute.Int(marker.KeySampleWeight, 10*count), attribute.Int(marker.KeySampleCount, count))
	}
	s := newStreamRig(mapper.StreamOptions{})
	s.add(sample("f", 1, 2), sample("g", 2, 1), sample("f", 3, 300), sample("g", 4, 5))
	passed := s.Pass(theTrace, theSpan, 1500)
	equal(t, "markers", passed.Markers, []int64{1, 3})
	span, err := wire.DecodeSpan(passed.Fields)
	must(t, err)
	equal(t, "events", len(span.Extras().Events), 1)
	attrs := attribute.NewSet(span.Extras().Events[0].Attributes...)
	weight, _ := attrs.Value(marker.KeySampleWeight)
	equal(t, "weight", weight.AsInt64(), 3020)

	s.Close()
	s.want(t, "^<g>(*g)")
	equal(t, "count", spantest.Attr(s.spans()[0].Events().At(0).Attributes(), marker.KeySampleCount), "6")
	equal(t, "events and merged", [2]int64{s.Stats().Events, s.Stats().Merged}, [2]int64{2, 2})
	equal(t, "held", s.Stats().Held, mapper.Load{})
}
