package logscan

import (
	"bytes"
	"maps"
	"slices"
	"strings"
)

// remains tells what is left of a damaged record from ordinary output. Both can
// be broken JSON, so text counts as remains only if it resembles a record that
// the input has, before or after it.
type remains struct {
	// openings has the form of the records so far, by the name of their first member.
	openings map[string]int
	// cues has their form by the [cueOf] their first line.
	cues  map[uint32]int
	forms map[int]bool

	// These hold the first text that would be remains if a record came that has
	// this first member, this cue or this form, or at all.
	byOpening map[string]origin
	byCue     map[uint32]origin
	byForm    map[int]origin
	byAny     *origin
	// lastBrace is the last value that had nothing after its brace. Its line is 0 if there is none.
	lastBrace origin

	// reported says that the last record was damaged, so more of its remains are no news.
	reported bool
}

// maxOpenings bounds the names and the cues that are kept, which come from the input.
const maxOpenings = 64

func newRemains() remains {
	return remains{
		openings: map[string]int{}, forms: map[int]bool{}, byOpening: map[string]origin{}, byForm: map[int]origin{},
		cues: map[uint32]int{}, byCue: map[uint32]origin{},
	}
}

// include reports whether a line seems to be more of a record that is reported.
func (r *remains) include(line []byte) bool {
	return r.reported && (LooksLikePart(line) || string(bytes.TrimSpace(line)) == "{}")
}

// firstName returns the first name in an object with its quotes, or as much as there is of it.
func firstName(object []byte) []byte {
	const longest = 64
	name := TrimLeftSpace(object[1:])
	if !bytes.HasPrefix(name, []byte(`"`)) {
		return nil
	}
	name = name[:min(len(name), longest)]
	if end := closingQuote(name[1:]); end >= 0 {
		return name[:end+len(`""`)]
	}
	return name
}

// intactName is [firstName] for an object that may be cut inside that name. It leaves
// out the suffix, or the end of a field, that may follow the cut.
func intactName(object []byte) []byte {
	name := firstName(object)
	_, after, _ := bytes.Cut(object, name)
	after = TrimLeftSpace(after)
	if len(name) == 0 || bytes.HasPrefix(after, []byte(":")) || bytes.HasPrefix(after, []byte("=>")) {
		return name
	}
	size := len(`"`)
	for size < len(name) && isNameByte(name[size]) {
		size++
	}
	return name[:size]
}

// noteRecord learns from a record, and reports the remains that were waiting for its like.
func (f *Finder) noteRecord(form int, text []byte, cue uint32, broken bool) {
	r := &f.remains
	name := firstName(text)
	if _, known := r.openings[string(name)]; !known && len(name) > 0 && len(r.openings) < maxOpenings {
		r.openings[string(name)] = form
		// A cut may have left any start of the name.
		for size := 1; size <= len(name); size++ {
			if from, ok := r.byOpening[string(name[:size])]; ok {
				delete(r.byOpening, string(name[:size]))
				f.report(form, from)
			}
		}
	}
	if _, known := r.cues[cue]; !known && len(r.cues) < maxOpenings {
		r.cues[cue] = form
		if from, ok := r.byCue[cue]; ok {
			f.report(form, from)
		}
	}
	if !r.forms[form] {
		r.forms[form] = true
		if from, ok := r.byForm[form]; ok {
			f.report(form, from)
		} else if r.byAny != nil {
			f.report(form, *r.byAny)
		}
		r.byAny = nil
	}
	r.reported = broken
}

func (f *Finder) report(form int, from origin) {
	f.found = append(f.found, Record{Position: from.Position, Form: form})
	f.claim(from)
	f.remains.reported = true
}

// checkOther takes text that is outside any value, where a record's end may be.
func (f *Finder) checkOther(text []byte, from origin) {
	if f.Other != nil {
		f.Other(text)
	}
	r := &f.remains
	if r.reported || !bytes.Contains(text, []byte(`":`)) {
		return
	}
	for i, form := range f.catalog.forms {
		if _, waits := r.byForm[i]; waits && !r.forms[i] || !form.hasTelltale(text) {
			continue
		}
		if r.forms[i] {
			f.report(i, from)
			return
		}
		r.byForm[i] = from
	}
}

// checkOpening takes a value that broke off before it showed what it is.
func (f *Finder) checkOpening(v *value) {
	r := &f.remains
	name := intactName(v.text)
	if form, ok := r.formOpenedBy(name); ok {
		if !r.reported {
			f.report(form, v.origin)
		}
		return
	}
	if _, waits := r.byOpening[string(name)]; !waits && len(r.byOpening) < maxOpenings {
		r.byOpening[string(name)] = v.origin
	}
}

// checkLoneBrace takes a value that ended with nothing but its brace.
func (f *Finder) checkLoneBrace(v *value) {
	r := &f.remains
	if v.notJSON {
		return
	}
	if form, ok := r.cues[v.cue]; ok {
		if !r.reported {
			f.report(form, v.origin)
		}
		return
	}
	if _, waits := r.byCue[v.cue]; !waits && len(r.byCue) < maxOpenings {
		r.byCue[v.cue] = v.origin
	}
	if len(v.afterBrace) == 0 {
		r.lastBrace = v.origin
	}
}

// formOpenedBy returns the form of the records whose first name is name or, if
// that is cut short, starts with it.
func (r *remains) formOpenedBy(name []byte) (form int, ok bool) {
	if len(name) == 0 || len(name) > 1 && name[len(name)-1] == '"' {
		form, ok = r.openings[string(name)]
		return form, ok
	}
	for opening, form := range r.openings {
		if strings.HasPrefix(opening, string(name)) {
			return form, true
		}
	}
	return 0, false
}

// checkFirstLine notes a first line that closes more objects than it opens, as
// is left when a file is split by size.
func (f *Finder) checkFirstLine(l line) {
	if l.Offset == 0 && bytes.HasSuffix(l.text, []byte("}")) &&
		bytes.Count(l.text, []byte("}")) > bytes.Count(l.text, []byte("{")) && bytes.Contains(l.text, []byte(`"`)) {
		f.remains.byAny = new(l.origin)
	}
}

// finishRemains reports an input that ends just after a brace.
func (f *Finder) finishRemains() {
	r := &f.remains
	if r.lastBrace.Line > 0 && r.lastBrace.last >= f.lastText && len(r.forms) > 0 && !r.reported {
		f.report(slices.Min(slices.Collect(maps.Keys(r.forms))), r.lastBrace)
	}
}
