package logscan

import (
	"bytes"
	"strings"
)

// A Form says what the records of one JSON format look like.
type Form struct {
	// An object is a record if it has all the members of one of the Signatures,
	// which spaces separate. "a" is a member of any kind, "a." one that holds an
	// object or an array, and "a.b" a member b of the object or objects in a.
	Signatures []string
	// Telltales are names of members. Outside any JSON value, one of them shows
	// that a record has lost its start.
	Telltales []string
	// BareNonFinite says that the format writes NaN and the infinities without
	// quotes. A [Finder] adds the quotes.
	BareNonFinite bool
}

// A Catalog tells the form of a JSON object by its members. It calls a form by
// its index in the list that it was made from.
type Catalog struct {
	forms      []Form
	members    map[string]*member
	signatures []signature
	traits     int
}

// traits has a bit for each part of a signature that an object has.
type traits uint64

// A member is a name that signatures mention, with the traits that it gives.
type member struct {
	present, nested traits
	children        map[string]traits
}

type signature struct {
	form   int
	traits traits
}

// NewCatalog returns a catalog of forms, whose signatures may have 64 different parts.
func NewCatalog(forms []Form) *Catalog {
	c := &Catalog{forms: forms, members: map[string]*member{}}
	known := map[string]traits{}
	for i, form := range forms {
		for _, parts := range form.Signatures {
			s := signature{form: i}
			for part := range strings.FieldsSeq(parts) {
				if known[part] == 0 {
					known[part] = c.addTrait(part)
				}
				s.traits |= known[part]
			}
			c.signatures = append(c.signatures, s)
		}
	}
	return c
}

func (c *Catalog) addTrait(part string) traits {
	trait := traits(1) << c.traits
	if trait == 0 {
		panic("logscan: the signatures have too many parts")
	}
	c.traits++
	name, child, nested := strings.Cut(part, ".")
	if c.members[name] == nil {
		c.members[name] = &member{children: map[string]traits{}}
	}
	switch m := c.members[name]; {
	case !nested:
		m.present = trait
	case child == "":
		m.nested = trait
	default:
		m.children[child] = trait
	}
	return trait
}

func (c *Catalog) match(has traits) (form int, ok bool) {
	for _, s := range c.signatures {
		if has&s.traits == s.traits {
			return s.form, true
		}
	}
	return 0, false
}

// FormOf returns the form of the record that text starts with, alone or as the
// first of an array. It reads no further than it must, and text may stop anywhere.
func (c *Catalog) FormOf(text []byte) (form int, ok bool) {
	text = TrimLeftSpace(bytes.TrimPrefix(text, []byte("[")))
	if !bytes.HasPrefix(text, []byte("{")) {
		return 0, false
	}
	return c.formOfObject(text)
}

func (c *Catalog) formOfObject(text []byte) (form int, ok bool) {
	var (
		s     syntax
		room  [8]level
		open  = levels(room[:0])
		tried traits
	)
	for t := s.next(text, 0); !t.stops() && s.depth > 0; t = s.next(text, t.end) {
		open = c.take(open, text, t)
		if m := open[0].member; t.opens() && s.depth == 2 && (m == nil || len(m.children) == 0) {
			t.end = skipContent(text, t.end) // Nothing in it bears on the form.
		}
		if open[0].traits == tried {
			continue
		}
		tried = open[0].traits
		if form, ok := c.match(tried); ok {
			return form, true
		}
	}
	return 0, false
}

// A level is an object or an array that is open.
type level struct {
	start  int
	traits traits
	// member is the one being read, if signatures mention it.
	member *member
	// owner is the index of the nearest object around this level, or -1.
	owner  int
	object bool
}

// levels are the open ones, outermost first.
type levels []level

// take returns the levels that are open after a token, with the traits that it gives.
func (c *Catalog) take(open levels, text []byte, t token) levels {
	top := len(open) - 1
	switch {
	case t.kind == tokenClose:
		return open[:top]
	case t.opens() && top < 0:
		return append(open, level{start: t.start, owner: -1, object: t.kind == tokenObject})
	case t.opens():
		owner := open[top].owner
		if open[top].object {
			owner = top
		}
		if m := open[top].member; m != nil {
			open[top].traits |= m.nested
		}
		return append(open, level{start: t.start, owner: owner, object: t.kind == tokenObject})
	case t.kind == tokenName:
		name, here := t.content(text), &open[top]
		here.member = c.members[string(name)]
		if here.member != nil {
			here.traits |= here.member.present
		}
		if here.owner >= 0 && open[here.owner].member != nil {
			owner := &open[here.owner]
			owner.traits |= owner.member.children[string(name)]
		}
	}
	return open
}

// A nestedRecord is the place of a record in a larger value.
type nestedRecord struct{ form, start, end int }

// nestedRecords returns the outermost records in a value, which may break off.
func (c *Catalog) nestedRecords(text []byte) []nestedRecord {
	var (
		s     syntax
		open  levels
		found []nestedRecord
	)
	leave := func(l level, end int) {
		form, ok := c.match(l.traits)
		if !ok {
			return
		}
		for len(found) > 0 && found[len(found)-1].start > l.start {
			found = found[:len(found)-1]
		}
		found = append(found, nestedRecord{form, l.start, end})
	}
	for t := s.next(text, 0); !t.stops(); t = s.next(text, t.end) {
		if t.kind == tokenClose {
			leave(open[len(open)-1], t.end)
		}
		open = c.take(open, text, t)
	}
	for i := len(open) - 1; i >= 0; i-- {
		leave(open[i], len(text))
	}
	return found
}

// hasTelltale reports whether text has one of a form's telltales as the name of a member.
func (f Form) hasTelltale(text []byte) bool {
	for _, name := range f.Telltales {
		has := func(end string) bool { return bytes.Contains(text, []byte(`"`+name+end)) }
		if has(`":`) || has(`\":`) || has(`"":`) {
			return true
		}
	}
	return false
}
