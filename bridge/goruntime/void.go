package goruntime

import "github.com/spanmark/spanmark/internal/recorder/record"

// This file makes the records of [record.Explained]. They void earlier provisional markers, so that recordings which
// are read together have each marker once. The ring can lose such a record, so a span's origins get theirs again
// whenever its markers are made.

// voidProvisional is for the spans that get final markers, and for the origins of those.
func (r *reading) voidProvisional() {
	var records []record.Explained
	for _, s := range r.targets {
		if isFinal := s.end != never || r.cut && !s.SeemsHandedOver; isFinal && s.wasRead {
			records = append(records, record.Explained{Time: r.until, Span: s.IDs()})
		}
		for _, origin := range s.TakeOrigins() {
			records = append(records, record.Explained{Time: r.until, Span: origin})
		}
	}
	r.writes = append(r.writes, func() { r.host.NoteExplained(records) })
}

// explainedProvisionally returns the records that come with the provisional markers of some open spans.
func (r *reading) explainedProvisionally(open []*span) (records []record.Explained) {
	for _, s := range open {
		own := record.Explained{Time: r.until, Span: s.IDs(), IsProvisional: true}
		if outer := s.Outer(); outer != nil {
			own.Around = outer.IDs()
		}
		records = append(records, own)
		for _, origin := range s.TakeOrigins() {
			records = append(records, record.Explained{Time: r.until, Span: s.IDs(), TookOver: origin})
		}
	}
	return records
}
