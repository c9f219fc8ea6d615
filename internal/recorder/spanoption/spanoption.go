// Package spanoption reads the options of a span's start without the copy of
// the attributes that [trace.NewSpanStartConfig] makes.
package spanoption

import (
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
)

// A Start is the options of a span's start.
type Start struct {
	// Config has attributes only if they had to be copied. Then it has them all.
	Config trace.SpanConfig
	// inPlace are the options whose lists of attributes Config lacks.
	inPlace []trace.SpanStartOption
}

// Read reads options. needsCopy asks for all attributes in a list of Config's own.
func (s *Start) Read(options []trace.SpanStartOption, needsCopy bool) {
	hasLists := false
	for _, option := range options {
		_, isList := attributesIn(option)
		if isList && !needsCopy {
			hasLists = true
		} else if !apply(option, &s.Config) {
			s.readOthers(options, needsCopy)
			return
		}
	}
	s.noteLists(options, hasLists)
}

// readOthers is Read by way of package trace.
func (s *Start) readOthers(options []trace.SpanStartOption, needsCopy bool) {
	var room [8]trace.SpanStartOption
	others := room[:0]
	for _, option := range options {
		if _, isList := attributesIn(option); !isList || needsCopy {
			others = append(others, option)
		}
	}
	s.Config = trace.NewSpanStartConfig(others...)
	s.noteLists(options, len(others) < len(options))
}

// noteLists is told whether Config lacks lists of attributes that options have.
func (s *Start) noteLists(options []trace.SpanStartOption, lacksLists bool) {
	switch {
	case !lacksLists:
	case len(s.Config.Attributes()) == 0:
		s.inPlace = options
	default:
		// An option of an unknown kind has attributes too, and their order matters.
		s.Config = trace.NewSpanStartConfig(options...)
	}
}

// Attributes yields the lists of attributes in order. They may be the caller's own.
func (s *Start) Attributes(yield func([]attribute.KeyValue) bool) {
	if attrs := s.Config.Attributes(); len(attrs) > 0 {
		yield(attrs)
	}
	for _, option := range s.inPlace {
		if attrs, isList := attributesIn(option); isList && !yield(attrs) {
			return
		}
	}
}
