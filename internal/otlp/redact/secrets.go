package redact

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

// A Place is the span in which a text stands. The zero value is no span in particular.
type Place struct {
	Trace [16]byte
	Span  [8]byte
}

// The shorter a value is, the likelier an equal text elsewhere is no copy of it. So its
// length in bytes decides where it is looked for.
const (
	// minForTrace is from where a value is looked for in all of its trace, attributes
	// included. A shorter one is looked for only in the names and messages of its span.
	minForTrace = 3
	// minForAll is from where a value is looked for in every trace.
	minForAll = 6
	// minWithinWords is from where a value is a copy even as part of a longer word.
	minWithinWords = 8
	// minBeforeEllipsis is how much of a value's start is a copy that was shortened, if "..." follows.
	minBeforeEllipsis = 16
	// minOfLong is how much of a value's start is a copy whatever follows. Going on after
	// such a copy keeps the search linear.
	minOfLong = 256
)

// Secrets are values that were hidden, which it then finds in other texts: a URL's path
// in a span's name, say, or a user's id in an error. The zero value has none. It is not
// safe for concurrent use.
type Secrets struct {
	// long are looked for everywhere. sorted has the same, or is nil until the next search.
	long   map[string]struct{}
	sorted []string
	// short are those under minForAll bytes, and the names of hosts.
	short map[placedText]struct{}
	// shortLengths are the lengths among short, the greatest first.
	shortLengths []int
	// starts has a bit for how each secret starts, which spares most of a text any search.
	starts [1 << 6]uint64
}

type placedText struct {
	Place
	text string
	// onlyNames says that attributes are not searched for the text.
	onlyNames bool
}

// IsEmpty reports whether there is nothing to look for.
func (s *Secrets) IsEmpty() bool { return len(s.long)+len(s.short) == 0 }

// Reset forgets all secrets.
func (s *Secrets) Reset() {
	clear(s.long)
	clear(s.short)
	*s = Secrets{long: s.long, short: s.short, shortLengths: s.shortLengths[:0]}
}

// Add takes a value that was hidden at a place, with the parts and the spellings of it
// that programs copy. A value of the zero place is looked for at every place.
func (s *Secrets) Add(value string, at Place) {
	if _, known := s.long[value]; known && len(value) >= minOfLong {
		return
	}
	s.add(value, at)
	parts, host := partsOf(value)
	for _, part := range parts {
		s.add(part, at)
	}
	if host != "" {
		// It has an attribute of its own, which the user can name.
		s.addShort(placedText{at, host, true})
	}
}

func (s *Secrets) add(text string, at Place) {
	text = strings.TrimSpace(text)
	switch {
	case !isTelling(text):
	case len(text) < minForTrace:
		s.addShort(placedText{at, text, true})
	case len(text) < minForAll:
		s.addShort(placedText{Place{Trace: at.Trace}, text, false})
	default:
		if _, known := s.long[text]; known {
			return
		}
		if s.long == nil {
			s.long = map[string]struct{}{}
		}
		s.long[text], s.sorted = struct{}{}, nil
		s.noteStart(text)
	}
}

// isTelling reports whether a copy of text could give anything away.
func isTelling(text string) bool {
	hasWord := strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf || isWordByte(byte(r)) })
	return hasWord && text != Text && text != "true" && text != "false"
}

func (s *Secrets) addShort(secret placedText) {
	if s.short == nil {
		s.short = map[placedText]struct{}{}
	}
	s.short[secret] = struct{}{}
	s.noteStart(secret.text)
	if !slices.Contains(s.shortLengths, len(secret.text)) {
		s.shortLengths = append(s.shortLengths, len(secret.text))
		slices.SortFunc(s.shortLengths, func(a, b int) int { return b - a })
	}
}

// startBit returns the place in [Secrets.starts] of two bytes.
func startBit(first, second byte) (word int, bit uint64) {
	return int(first % 64), 1 << ((second + first/64) % 64)
}

func (s *Secrets) noteStart(text string) {
	if len(text) == 1 {
		word, _ := startBit(text[0], 0)
		s.starts[word] = ^uint64(0)
		return
	}
	word, bit := startBit(text[0], text[1])
	s.starts[word] |= bit
}

func (s *Secrets) mayStart(text string) bool {
	word, bit := startBit(text[0], text[min(1, len(text)-1)])
	return s.starts[word]&bit != 0
}

// HideInName returns a name or a message with [Text] for each copy of a secret.
func (s *Secrets) HideInName(text string, at Place) string { return s.hide(text, at, true) }

// HideInValue is [Secrets.HideInName] for the value of an attribute.
func (s *Secrets) HideInValue(text string, at Place) string { return s.hide(text, at, false) }

func (s *Secrets) hide(text string, at Place, isName bool) string {
	if s.sorted == nil && len(s.long) > 0 {
		s.sorted = slices.Sorted(maps.Keys(s.long))
	}
	var hidden strings.Builder
	// done is the end of the last copy. Copies that overlap are hidden as one.
	done := 0
	for i := 0; i < len(text); i++ {
		if !s.mayStart(text[i:]) {
			continue
		}
		size := max(s.longCopy(text, i), s.shortCopy(text, i, at, isName))
		if size == 0 {
			continue
		}
		if i >= done {
			hidden.WriteString(text[done:i])
			hidden.WriteString(Text)
		}
		done = max(done, i+size)
		if size >= minOfLong {
			i += size - 1
		}
	}
	if done == 0 {
		return text
	}
	return hidden.String() + text[done:]
}

// longCopy returns the length of the longest copy of a long secret at text[i:], or zero.
func (s *Secrets) longCopy(text string, i int) int {
	rest := text[i:]
	next, _ := slices.BinarySearch(s.sorted, rest)
	// No secret has more in common with rest than one of its neighbors in the order.
	common := 0
	for _, neighbor := range s.sorted[max(next-1, 0):min(next+1, len(s.sorted))] {
		common = max(common, commonPrefix(neighbor, rest))
	}
	isShortened := strings.HasPrefix(rest[common:], "...") || strings.HasPrefix(rest[common:], "…")
	if common >= minOfLong || common >= minBeforeEllipsis && isShortened {
		return common
	}
	for size := common; size >= minForAll; size-- {
		_, isSecret := s.long[rest[:size]]
		if isSecret && (size >= minWithinWords || isWholeWords(text, i, i+size)) {
			return size
		}
	}
	return 0
}

// shortCopy returns the length of the longest copy of a short secret at text[i:], or zero.
func (s *Secrets) shortCopy(text string, i int, at Place, isName bool) int {
	for _, size := range s.shortLengths {
		if i+size > len(text) || !isWholeWords(text, i, i+size) {
			continue
		}
		word := text[i : i+size]
		has := func(at Place, onlyNames bool) bool {
			_, found := s.short[placedText{at, word, onlyNames}]
			return found
		}
		if has(Place{Trace: at.Trace}, false) || has(Place{}, false) {
			return size
		}
		if isName && (has(at, true) || has(Place{}, true)) {
			return size
		}
	}
	return 0
}

// commonPrefix returns how many bytes of whole characters start both a and b.
func commonPrefix(a, b string) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	for n > 0 && n < len(b) && !utf8.RuneStart(b[n]) {
		n--
	}
	return n
}

// isWholeWords reports whether text[from:to] neither starts nor ends inside a word or a number.
func isWholeWords(text string, from, to int) bool {
	splitsWord := func(i int) bool { return i > 0 && i < len(text) && isWordByte(text[i-1]) && isWordByte(text[i]) }
	return !splitsWord(from) && !splitsWord(to)
}

// isWordByte knows only ASCII, since some other scripts put no space between words.
func isWordByte(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
}
