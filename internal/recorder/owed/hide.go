package owed

import (
	"github.com/spanmark/spanmark/internal/otlp/redact"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/marker"
)

// A hider applies [Options.Redact] and [Options.Withhold].
type hider struct {
	// editors are for spans and scopes.
	editors, resourceEditors []wire.Editor
	withholds                bool

	// resources and scopes have the edited form of each that has come.
	resources, scopes map[string]string
	spare             []byte
}

func newHider(opt Options) *hider {
	h := &hider{withholds: opt.Withhold, resources: map[string]string{}, scopes: map[string]string{}}
	if opt.Redact != nil {
		h.editors = append(h.editors, opt.Redact)
		h.resourceEditors = append(h.resourceEditors, opt.Redact)
	}
	if opt.Withhold {
		h.editors = append(h.editors, redact.Withhold)
		h.resourceEditors = append(h.resourceEditors, redact.WithholdOfResource)
	}
	return h
}

// hide leaves the scopes of events alone, which hold nothing but schemas.
func (h *hider) hide(s *Span) {
	if len(h.editors) == 0 {
		return
	}
	for _, edit := range h.editors {
		h.spare = wire.SpanMessage.Rewrite(h.spare[:0], s.Message, edit)
		s.Message, h.spare = h.spare, s.Message
	}
	if h.withholds {
		s.Message = wire.AppendFlag(s.Message, marker.KeyWithheld)
	}
	s.Origin = h.hideInOrigin(s.Origin)
}

// hideRecorded is hide for a record. It does not change the record.
func (h *hider) hideRecorded(s record.Span, origin wire.Origin) (record.Span, wire.Origin) {
	for _, edit := range h.editors {
		s = wire.SpanMessage.Rewrite(s.Head(), s.Fields(), edit)
	}
	return s, h.hideInOrigin(origin)
}

func (h *hider) hideInOrigin(origin wire.Origin) wire.Origin {
	return wire.Origin{
		Resource: editOnce(h.resources, origin.Resource, wire.ResourceSpansMessage, h.resourceEditors),
		Scope:    editOnce(h.scopes, origin.Scope, wire.ScopeSpansMessage, h.editors),
	}
}

func editOnce(done map[string]string, original string, m *wire.Message, editors []wire.Editor) string {
	edited, isDone := done[original]
	if isDone {
		return edited
	}
	message := []byte(original)
	for _, edit := range editors {
		message = m.Rewrite(nil, message, edit)
	}
	done[original] = string(message)
	return done[original]
}
