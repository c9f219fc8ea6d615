// Package scrub hides the values of some attributes in a set of spans, and every copy
// of those values: in names, in status messages and in other attributes.
//
// A copy can come before its value, and in another span: a caller's error repeats its
// callee's, and a page's URL is in the stacks of its scripts. So a [Scrubber] holds the
// spans until it has seen them all. It holds them encoded and compressed.
package scrub

import (
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/klauspost/compress/s2"
	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/spanmark/spanmark/internal/otlp/redact"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/marker"
)

// A Scrubber takes requests, and gives them back without the hidden values. It is not
// safe for concurrent use.
type Scrubber struct {
	hides     func(key []byte) bool
	hideValue wire.Editor
	secrets   redact.Secrets
	// held has the requests, compressed, in which only the copies are left to hide.
	held [][]byte
	// quotes has the text to put for each quote of a span's name.
	quotes map[quote]string

	// at is the span that an editor is in, and the zero place in a resource or a scope.
	at redact.Place
	// These keep their memory from one request to the next.
	edited, packed []byte
}

// New returns a scrubber for the attributes whose keys hides chooses.
func New(hides func(key []byte) bool) *Scrubber {
	return &Scrubber{hides: hides, hideValue: redact.Editor(hides), quotes: map[quote]string{}}
}

// Learn notes the values to hide in a well-formed request, which it does not give back.
func (s *Scrubber) Learn(request []byte) {
	s.edited = wire.RequestMessage.Rewrite(s.edited[:0], request, s.takeValue)
}

// Add takes a well-formed request, and does not keep its memory.
func (s *Scrubber) Add(request []byte) {
	s.Learn(request)
	s.packed = s2.Encode(s.packed[:cap(s.packed)], s.edited)
	s.held = append(s.held, append([]byte(nil), s.packed...))
}

// Each yields the requests that were added, in order. One is valid during the call.
func (s *Scrubber) Each(yield func(request []byte) error) error {
	if len(s.quotes) > 0 {
		if err := s.eachEdited(s.hideQuotes, func([]byte) error { return nil }); err != nil {
			return err
		}
	}
	return s.eachEdited(s.hideCopies, yield)
}

// HideInName returns the name of a span without the values that were added or learnt.
func (s *Scrubber) HideInName(name string, at redact.Place) string {
	return s.secrets.HideInName(name, at)
}

// eachEdited yields the held requests as edit changes them. It spares the editing if
// there is no secret.
func (s *Scrubber) eachEdited(edit wire.Editor, yield func(request []byte) error) error {
	var request []byte
	for _, packed := range s.held {
		var err error
		if request, err = s2.Decode(request[:cap(request)], packed); err != nil {
			return err
		}
		scrubbed := request
		if !s.secrets.IsEmpty() {
			s.edited = wire.RequestMessage.Rewrite(s.edited[:0], request, edit)
			scrubbed = s.edited
		}
		if err := yield(scrubbed); err != nil {
			return err
		}
	}
	return nil
}

// follow notes the place of the fields that an editor is shown next.
func (s *Scrubber) follow(member *wire.Member, f wire.Field) {
	switch member.Message {
	case wire.SpanMessage:
		outline := wire.OutlineOf(f.Content)
		s.at = redact.Place{Trace: outline.Trace, Span: outline.ID}
	case wire.ResourceMessage, wire.ScopeMessage:
		s.at = redact.Place{}
	}
}

// takeValue is the editor that moves hidden values to the secrets.
func (s *Scrubber) takeValue(dst []byte, member *wire.Member, f wire.Field) ([]byte, bool) {
	s.follow(member, f)
	dst, hidden := s.hideValue(dst, member, f)
	if hidden {
		_, value, _ := wire.SplitAttribute(f.Content)
		s.learn(wire.AnyValueMessage, value)
	} else if member.Message == wire.KeyValueMessage {
		s.noteQuote(f.Content)
	}
	return dst, hidden
}

// learn adds the texts and numbers in a value to the secrets. It recurses only as deep as
// a well-formed request nests.
func (s *Scrubber) learn(m *wire.Message, message []byte) {
	for f := range wire.Fields(message) {
		switch member := m.Member(f.Tag); {
		case member == nil:
		case member.Kind == wire.KindMessage:
			s.learn(member.Message, f.Content)
		case member == stringValue, member.Kind == wire.KindBytes && utf8.Valid(f.Content):
			s.secrets.Add(string(f.Content), s.at)
		case member.Kind == wire.KindInt:
			s.secrets.Add(strconv.FormatInt(int64(f.Uint()), 10), s.at)
		case member.Kind == wire.KindDouble:
			s.secrets.Add(strconv.FormatFloat(math.Float64frombits(f.Uint()), 'f', -1, 64), s.at)
		}
	}
}

var (
	stringValue   = wire.AnyValueMessage.Member(wire.ValueString)
	spanName      = wire.SpanMessage.Member(wire.SpanName)
	eventName     = wire.SpanMessage.Member(wire.SpanEvent).Message.Member(wire.EventName)
	statusMessage = wire.SpanMessage.Member(wire.SpanStatus).Message.Member(wire.StatusMessage)
)

// hideCopies is the editor that hides the copies of the secrets.
func (s *Scrubber) hideCopies(dst []byte, member *wire.Member, f wire.Field) ([]byte, bool) {
	s.follow(member, f)
	switch {
	case member == spanName || member == eventName || member == statusMessage:
		return wire.AppendBytes(dst, f.Tag, s.secrets.HideInName(string(f.Content), s.at)), true
	case member == stringValue:
		return wire.AppendBytes(dst, f.Tag, s.secrets.HideInValue(string(f.Content), s.at)), true
	case member.Message == wire.KeyValueMessage:
		key, _, _ := wire.SplitAttribute(f.Content)
		if isStructure(string(key)) || s.hides(key) {
			return append(dst, f.Whole...), true
		}
		if q, ok := s.quoteIn(f.Content); ok {
			hidden := attribute.String(string(key), s.secrets.HideInValue(s.quotes[q], s.at))
			return wire.AppendAttribute(dst, f.Tag, &hidden, wire.NoLimits), true
		}
	}
	return dst, false
}

// isStructure reports whether an attribute says how spans are grouped or drawn. A service
// often has the name of its host or its program, and would merge with others without it.
func isStructure(key string) bool {
	return key == string(semconv.ServiceNameKey) || key == marker.KeyPhase || redact.IsFlag(key)
}
