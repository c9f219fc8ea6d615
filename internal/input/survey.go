package input

import (
	"encoding/binary"
	"unicode/utf8"

	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// A survey walks an encoded request once, to give each span an identity and to
// see whether the request can be passed on as it is.
//
// Spans that say the same get the same digest, however they were encoded: the
// digest of a message is the sum of those of its fields, so their order does not
// count, and a field at its default counts as absent.
type survey struct {
	seed                                         uint64
	resourcePlan, scopePlan, spanPlan, valuePlan *plan

	// spans has those of the request, in order.
	spans []surveyed
	// irregular says that the request has text that is not UTF-8, or something
	// that decoding removes: an unknown field, a field that a later one
	// overrides, or an id of zeros.
	irregular bool

	// own has the digests of the fields of the span being walked, by tag. A time
	// or a span id is its own digest.
	own [256]uint64
}

// A surveyed span is what a tidier needs to know of it.
type surveyed struct {
	identity
	timeless, nameless bool
}

func newSurvey(seed uint64) *survey {
	all := planner{}
	return &survey{
		seed:         seed,
		resourcePlan: all.plan(wire.ResourceMessage),
		scopePlan:    all.plan(wire.ScopeMessage),
		spanPlan:     all.plan(wire.SpanMessage),
		valuePlan:    all.plan(wire.AnyValueMessage),
	}
}

// request forgets the last request, and surveys this one.
func (s *survey) request(request []byte) {
	s.spans, s.irregular = s.spans[:0], false
	for resourceSpans := range wire.Contents(request, wire.RequestItem) {
		s.group(resourceSpans, s.resourcePlan, s.scopeSpans)
	}
}

func (s *survey) scopeSpans(scopeSpans []byte) { s.group(scopeSpans, s.scopePlan, s.span) }

// group walks a ResourceSpans or a ScopeSpans. Its owner, which may come last,
// then goes into the digest of each span.
func (s *survey) group(group []byte, ownerPlan *plan, item func([]byte)) {
	first := len(s.spans)
	var owner uint64
	var hasOwner, hasURL bool
	for len(group) > 0 {
		tag, start, end := wire.Next(group)
		content := group[start:end]
		group = group[end:]
		switch {
		case tag == wire.GroupItem:
			item(content)
		case tag == wire.GroupOwner && !hasOwner:
			owner, hasOwner = s.message(ownerPlan, content), true
		case tag == wire.GroupSchemaURL && !hasURL && utf8.Valid(content):
			hasURL = true
		default:
			s.irregular = true
		}
	}
	for i := first; i < len(s.spans); i++ {
		s.spans[i].digest = mix(s.spans[i].digest, owner)
	}
}

func (s *survey) span(span []byte) {
	trace, id, start := &s.own[wire.SpanTraceID], &s.own[wire.SpanID], &s.own[wire.SpanStart]
	*trace, *id, *start = 0, 0, 0
	digest := s.message(s.spanPlan, span)
	s.spans = append(s.spans, surveyed{
		identity: identity{*id, mix(s.seed, digest)},
		timeless: *start == 0,
		nameless: *id == 0 || *trace == 0,
	})
}

// message returns the digest of a span, a resource, a scope or a part of one. It
// recurses only as deep as the readers' limit on nesting allows.
func (s *survey) message(p *plan, message []byte) uint64 {
	var met uint32
	var sum, sequence uint64
	for at := 0; at < len(message); {
		if p[message[at]].action == attributeField {
			run, size := s.attributes(message[at:])
			sum += run
			at += size
			continue
		}
		tag, start, end := wire.Next(message[at:])
		content := message[at+start : at+end]
		at += end
		if tag >= wire.Tag(len(p)) {
			tag = 0
		}
		step := &p[tag]
		var digest uint64 // It is zero for a field's default.
		switch step.action {
		case orderedField:
			digest = s.message(step.inner, content)
			sequence = mix(sequence^s.seed, digest)
			continue
		case messageField:
			digest = s.message(step.inner, content)
		case textField:
			digest = s.text(content)
		case bytesField:
			digest, _ = scan(s.seed, content)
		case idField:
			digest = s.id(content)
		case fixedField:
			digest = binary.LittleEndian.Uint64(content)
		case varintField:
			digest, _ = binary.Uvarint(content)
		case flagsField: // A span that has lost them is still the same.
		default:
			s.irregular = true
		}
		if met&step.once != 0 {
			s.irregular = true
		}
		met |= step.once
		if digest != 0 || step.always {
			sum += fold(digest^s.seed, step.weight)
		}
		if p == s.spanPlan {
			s.own[uint8(tag)] = digest
		}
	}
	return sum + sequence
}

// attributes takes the attributes that start b. It returns the sum of their
// digests, and how many bytes they take. Most of a span's bytes pass here.
func (s *survey) attributes(b []byte) (sum uint64, size int) {
	for size < len(b) && b[size] == b[0] {
		key, text, n := wire.ShortTextAttribute(b[size:])
		if n == 0 {
			digest, n := s.attribute(b[size:])
			sum += digest
			size += n
			continue
		}
		// This is what s.attribute would do, by a shorter way.
		name, validKey := scan(s.seed, key)
		digest, validText := scan(s.seed, text)
		if !validKey || !validText {
			s.irregular = true
		}
		sum += mix(name, fold(digest^s.seed, s.valuePlan[wire.ValueString].weight))
		size += n
	}
	return sum, size
}

// attribute returns the digest and the size of the attribute that starts b.
func (s *survey) attribute(b []byte) (digest uint64, size int) {
	tag, start, end := wire.Next(b)
	key, value, plain := wire.SplitAttribute(b[start:end])
	if tag == 0 || !plain {
		s.irregular = true
	}
	return mix(s.text(key), s.message(s.valuePlan, value)), end
}

func (s *survey) text(text []byte) uint64 {
	digest, valid := scan(s.seed, text)
	if !valid {
		s.irregular = true
	}
	return digest
}

// id returns the digest of a trace id or a span id, which is zero for none.
func (s *survey) id(id []byte) uint64 {
	if len(id) < 8 {
		return 0
	}
	first, last := binary.LittleEndian.Uint64(id), binary.LittleEndian.Uint64(id[len(id)-8:])
	switch {
	case first|last == 0:
		s.irregular = true
		return 0
	case len(id) == 8:
		return first
	default:
		return mix(mix(s.seed, first), last) | 1
	}
}
