package rules

import "strings"

// stripURLs removes the credentials, query, fragment and inline data of every
// URL in text. A URL ends at white space.
func stripURLs(text string) string {
	for _, sign := range [...]string{"?", "#", "@", "data:"} {
		text = stripWordsWith(text, sign)
	}
	return text
}

// stripWordsWith looks only at the words that have sign in them. Most of a
// stack, which is long, has none.
func stripWordsWith(text, sign string) string {
	const space = " \t\r\n"
	var b strings.Builder
	copied := 0
	for end := 0; ; {
		hit := strings.Index(text[end:], sign)
		if hit < 0 {
			break
		}
		hit += end
		start := strings.LastIndexAny(text[:hit], space) + 1
		end = len(text)
		if toSpace := strings.IndexAny(text[hit:], space); toSpace >= 0 {
			end = hit + toSpace
		}
		indented := start > 0 && text[start-1] == '\t'
		word := stripURL(text[start:end], indented)
		if len(word) < end-start {
			b.WriteString(text[copied:start])
			b.WriteString(word)
			copied = end
		}
	}
	if copied == 0 {
		return text
	}
	b.WriteString(text[copied:])
	return b.String()
}

// stripURL strips a word if it is or holds a URL. It keeps the brackets and
// quotes that close the word and, where the word is a frame's place, the line
// and column.
func stripURL(word string, indented bool) string {
	bare := strings.TrimLeft(word, `("'`)
	isURL := strings.HasPrefix(bare, "/") || strings.HasPrefix(bare, "about:")
	marks, from := "?#", 0
	if media, ok := strings.CutPrefix(bare, "data:"); ok && strings.Contains(media, "/") {
		isURL, marks = true, ";,"
	} else if scheme := strings.Index(word, "://"); scheme >= 0 {
		word = stripCredentials(word)
		if !isURL {
			isURL, from = true, scheme
		}
	}
	query := strings.IndexAny(word[from:], marks)
	if !isURL || query < 0 {
		return word
	}
	rest := strings.TrimRight(word, `)"'`)
	if indented || strings.HasSuffix(word, ")") {
		rest = trimNumber(trimNumber(rest))
	}
	return word[:from+query] + word[len(rest):]
}

// trimNumber removes a colon and digits from the end of s.
func trimNumber(s string) string {
	if rest := strings.TrimRight(s, "0123456789"); rest != s && strings.HasSuffix(rest, ":") {
		return rest[:len(rest)-1]
	}
	return s
}

func stripCredentials(word string) string {
	parts := strings.Split(word, "://")
	for i, part := range parts[1:] {
		authority := part
		if end := strings.IndexAny(part, "/?#"); end >= 0 {
			authority = part[:end]
		}
		parts[1+i] = part[strings.LastIndexByte(authority, '@')+1:]
	}
	return strings.Join(parts, "://")
}
