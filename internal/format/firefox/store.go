package firefox

import (
	"math"
	"strings"

	"go.opentelemetry.io/otel/attribute"
)

// A payloadStore holds the payloads of all markers. It allocates in blocks that
// never move, since a profile has millions of fields.
type payloadStore struct {
	payloads []*payload
	// words are the keys and the types, each once. words[0] is "".
	words     []string
	wordIndex map[string]word
	// recent saves most look-ups in wordIndex.
	recent [256]word
	// strings are the string values, in blocks.
	strings []*strings.Builder
	// composites are the arrays, and the objects that were not flattened.
	composites []attribute.Value

	// These two are what is left of the newest blocks.
	freePayloads []payload
	freeFields   []field
	// pending are the fields of the payload being read, and place holds for
	// each word 1 + the index at which it last was in them.
	pending []field
	place   []int
	// path is the dotted key of the field being read.
	path []byte
}

// The sizes of a payloadStore's blocks.
const (
	blockItems = 1 << 10
	blockBytes = 1 << 16
)

// A word is an index into payloadStore.words.
type word uint32

type payload struct {
	fields  []field
	typ     word
	private bool
	// stack is an index into the thread's stack table, or NaN.
	stack  float64
	window float64
}

// A field is a member of a payload. Those of nested objects have dotted keys.
type field struct {
	key  word
	kind fieldKind
	// value is a number, 0 or 1, or an index into strings or composites.
	value float64
	// A string is this part of its block.
	from, to uint32
}

type fieldKind uint8

const (
	numberField fieldKind = iota
	boolField
	stringField
	compositeField
)

func newPayloadStore() payloadStore {
	return payloadStore{words: []string{""}, place: []int{0}, wordIndex: map[string]word{"": 0}}
}

func (s *payloadStore) intern(text []byte) word {
	if len(text) == 0 {
		return 0
	}
	recent := &s.recent[byte(len(text))*31+text[0]*7+text[len(text)-1]]
	if s.words[*recent] == string(text) {
		return *recent
	}
	w, ok := s.wordIndex[string(text)]
	if !ok {
		w = word(len(s.words))
		s.words, s.place = append(s.words, string(text)), append(s.place, 0)
		s.wordIndex[s.words[w]] = w
	}
	*recent = w
	return w
}

func (s *payloadStore) stringField(text []byte) field {
	if n := len(s.strings); n == 0 || s.strings[n-1].Len()+len(text) > blockBytes {
		s.strings = append(s.strings, new(strings.Builder))
		s.strings[n].Grow(max(blockBytes, len(text)))
	}
	block := s.strings[len(s.strings)-1]
	from := block.Len()
	block.Write(text)
	return field{kind: stringField, value: float64(len(s.strings) - 1), from: uint32(from), to: uint32(block.Len())}
}

// addField adds to the payload being read. Firefox writes some keys twice, and
// the later value holds, as in JavaScript.
func (s *payloadStore) addField(key word, f field) {
	f.key = key
	if i := s.place[key] - 1; i >= 0 && i < len(s.pending) && s.pending[i].key == key {
		s.pending[i] = f
		return
	}
	s.pending = append(s.pending, f)
	s.place[key] = len(s.pending)
}

// addPayload stores a payload with the pending fields, and returns its index.
func (s *payloadStore) addPayload(pl payload) int {
	pl.fields = take(&s.freeFields, len(s.pending))
	copy(pl.fields, s.pending)
	s.pending = s.pending[:0]
	kept := &take(&s.freePayloads, 1)[0]
	*kept = pl
	s.payloads = push(s.payloads, kept)
	return len(s.payloads) - 1
}

// take cuts n items off a block, which it replaces when that is too short.
func take[T any](block *[]T, n int) []T {
	if len(*block) < n {
		*block = make([]T, max(n, blockItems))
	}
	items := (*block)[:n]
	*block = (*block)[n:]
	return items
}

func (s *payloadStore) find(pl *payload, key string) (field, bool) {
	for _, f := range pl.fields {
		if s.words[f.key] == key {
			return f, true
		}
	}
	return field{}, false
}

// numberIn returns a payload's number by key, or NaN.
func (s *payloadStore) numberIn(pl *payload, key string) float64 {
	if f, ok := s.find(pl, key); ok && f.kind == numberField {
		return f.value
	}
	return math.NaN()
}

// textIn returns a payload's string or number by key, or "".
func (s *payloadStore) textIn(pl *payload, key string) string {
	if f, ok := s.find(pl, key); ok {
		return s.valueOf(f).String()
	}
	return ""
}

func (s *payloadStore) valueOf(f field) attribute.Value {
	switch f.kind {
	case boolField:
		return attribute.BoolValue(f.value != 0)
	case stringField:
		return attribute.StringValue(s.strings[int(f.value)].String()[f.from:f.to])
	case compositeField:
		return s.composites[int(f.value)]
	default:
		return numberValue(f.value)
	}
}
