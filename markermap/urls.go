package markermap

import "strings"

// stripURLs removes the credentials, query, fragment and inline data of every
// URL in text. A URL ends at white space.
func stripURLs(text string) string {
	if !strings.ContainsAny(text, "?#@") && !strings.Contains(text, "data:") {
		return text
	}
	var b strings.Builder
	for indented := false; ; {
		end := strings.IndexAny(text, " \t\r\n")
		if end < 0 {
			b.WriteString(stripURL(text, indented))
			return b.String()
		}
		b.WriteString(stripURL(text[:end], indented))
		b.WriteByte(text[end])
		text, indented = text[end+1:], text[end] == '\t'
	}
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
		host := scheme + len("://")
		authority := word[host:]
		if end := strings.IndexAny(authority, "/?#"); end >= 0 {
			authority = authority[:end]
		}
		word = word[:host] + word[host+strings.LastIndexByte(authority, '@')+1:]
		if !isURL {
			isURL, from = true, host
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
