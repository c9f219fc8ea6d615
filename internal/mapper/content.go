package mapper

import (
	"slices"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/mapper/fields"
	"github.com/spanmark/spanmark/internal/mapper/rules"
)

// traits are the comparable parts of a marker's content. Held markers share
// them, so they never change.
type traits struct {
	shape *shape
	rules.Traits
}

func (t *traits) textSize() int {
	return len(t.Name) + len(t.Stack) + len(t.Window) + len(t.StatusMessage)
}

// content is what a marker says. The nodes of a file share it, so there it never changes.
type content struct {
	*traits
	// packed holds the fields: see pack.go.
	packed string
	// size estimates the bytes that the content takes, in memory and as OTLP.
	size int
}

// A draft is content in the making, which rules can work on.
type draft struct {
	shape *shape
	rules.Draft
	// borrowed, if it is not nil, are the input's own fields. They stand for Fields where no rule
	// could change those.
	borrowed []attribute.KeyValue
}

func (d *draft) fields() []attribute.KeyValue {
	if d.borrowed != nil {
		return d.borrowed
	}
	return d.Fields
}

// reset starts a draft that has no fields.
func (d *draft) reset(s *shape, t rules.Traits) {
	d.setShape(s)
	d.Traits = t
	d.Fields, d.borrowed = d.Fields[:0], nil
}

func (d *draft) setShape(s *shape) { d.shape, d.Plan = s, &s.plan }

// maxSharedText bounds what a shape keeps alive of a marker that has left.
const maxSharedText = 200

// sharedTraits returns a valid copy of the draft's traits. It is the last one of
// its shape, if the two are equal.
func (d *draft) sharedTraits() *traits {
	last := d.shape.lastTraits
	if last != nil && last.Traits == d.Traits {
		return last
	}
	t := &traits{d.shape, d.Traits}
	t.Name = fields.ValidText(t.Name)
	t.Stack = fields.ValidText(t.Stack)
	t.Window = fields.ValidText(t.Window)
	t.StatusMessage = fields.ValidText(t.StatusMessage)
	if t.textSize() <= maxSharedText {
		d.shape.lastTraits = t
	}
	return t
}

// storeDraft overwrites c with the draft.
func (e *engine) storeDraft(c *content) {
	t := e.draft.sharedTraits()
	*c = content{traits: t, size: t.textSize()}
	e.pack(c, e.draft.fields())
}

// sharedContent returns the draft as content. It is that of the last marker of
// its shape, if the two are equal.
func (e *engine) sharedContent() *content {
	d := &e.draft
	s := d.shape
	if s.lastContent != nil && s.lastContent.Traits == d.Traits && slices.Equal(s.lastFields, d.fields()) {
		return s.lastContent
	}
	s.lastContent = new(content)
	s.lastFields = append(s.lastFields[:0], d.fields()...)
	e.storeDraft(s.lastContent)
	return s.lastContent
}
