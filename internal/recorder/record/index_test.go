package record_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"go.opentelemetry.io/otel/codes"

	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/record"
)

// growAtRandom sets names, statuses and attributes, each to a text of its own. It returns
// the texts that later ones have replaced.
func growAtRandom(t *testing.T, random *rand.Rand, index *record.Index) (s record.Span, replaced []string) {
	s = childSpan()
	current, keys := map[string]string{}, 1+random.IntN(300)
	for step := range random.IntN(400) {
		start, text, key := len(s), fmt.Sprintf("<%d>", step), fmt.Sprint("key.", random.IntN(keys))
		switch random.IntN(10) {
		case 0:
			s, key = wire.AppendText(s, wire.SpanName, text), "name"
			index.NoteName(s, start)
		case 1:
			s, key = wire.AppendStatus(s, codes.Error, text), "status"
			index.NoteStatus(s, start)
		default:
			s = wire.AppendTextAttribute(s, wire.SpanAttribute, key, text)
			equal(t, key+" is new", index.NoteAttribute(s, start, key), current[key] == "")
		}
		if current[key] != "" {
			replaced = append(replaced, current[key])
		}
		current[key] = text
	}
	return s, replaced
}

func TestAnIndexLeavesOfASpanWhatSettlingDoes(t *testing.T) {
	var index record.Index
	for seed := range uint64(60) {
		index.Reset()
		s, replaced := growAtRandom(t, rand.New(rand.NewPCG(seed, 0)), &index)
		want, _ := new(record.Settler).Append(nil, s, record.Unlimited)
		equal(t, "HasReplaced", index.HasReplaced(), len(replaced) > 0)

		index.Wipe(s, func(start, end int) { clear(s[start:end]) })
		if slices.ContainsFunc(replaced, func(text string) bool { return bytes.Contains(s, []byte(text)) }) {
			t.Fatalf("seed %d: a text that was replaced is left in %q", seed, s)
		}
		wiped, _ := new(record.Settler).Append(nil, s, record.Unlimited)
		equal(t, "the wiped span", message(t, wiped), message(t, want))
		if index.HasReplaced() {
			equal(t, "the compacted span", message(t, index.Compact(s)), message(t, want))
		}
	}
}
