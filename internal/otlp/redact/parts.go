package redact

import (
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	// maxSplitBytes is the longest value that is taken apart. It is more than servers take as a URL.
	maxSplitBytes = 64 << 10
	// minTokenBytes is the least length of a segment of a path that is an id or a token by itself.
	minTokenBytes = 8
)

// partsOf returns the other spellings of a value, and the parts of it, that programs put
// in names and messages. If the value is a URL, its host comes apart from those.
func partsOf(value string) (parts []string, host string) {
	if len(value) > maxSplitBytes {
		return nil, ""
	}
	if len(value) < minOfLong {
		quoted := strconv.Quote(value)
		parts = append(parts, quoted[1:len(quoted)-1], url.QueryEscape(value), url.PathEscape(value))
	}
	first, rest, hasSpace := strings.Cut(value, " ")
	switch {
	case strings.EqualFold(first, "Bearer") || strings.EqualFold(first, "Basic"):
		return append(parts, rest), ""
	case strings.HasPrefix(value, "/") || strings.Contains(first, "://"):
		return appendURL(parts, value)
	case !hasSpace:
		return appendQueryValues(parts, value), ""
	}
	return parts, ""
}

// appendURL appends the parts of a URL, or of a path with or without a query. It cuts the
// text itself, since [url.Parse] refuses much that browsers load.
func appendURL(parts []string, address string) (_ []string, host string) {
	address, fragment, _ := strings.Cut(address, "#")
	path, query, _ := strings.Cut(address, "?")
	if _, afterScheme, ok := strings.Cut(path, "://"); ok && !strings.HasPrefix(path, "/") {
		authority, _, _ := strings.Cut(afterScheme, "/")
		path = afterScheme[len(authority):]
		at := strings.LastIndexByte(authority, '@')
		user, password, _ := strings.Cut(authority[:max(at, 0)], ":")
		parts = appendEscaped(appendEscaped(parts, user), password)
		if hostAndPort := authority[at+1:]; len(hostAndPort) < minOfLong {
			host = (&url.URL{Host: hostAndPort}).Hostname()
		}
	}
	parts = appendEscaped(parts, path)
	for segment := range strings.SplitSeq(path, "/") {
		if len(segment) >= minTokenBytes && strings.ContainsAny(segment, "0123456789@%") {
			parts = appendEscaped(parts, segment)
		}
	}
	parts = appendQueryValues(appendEscaped(parts, query), query)
	return appendQueryValues(appendEscaped(parts, fragment), fragment), host
}

// appendQueryValues appends the values in a text of the form a=1&b=2.
func appendQueryValues(parts []string, query string) []string {
	for pair := range strings.SplitSeq(query, "&") {
		_, value, _ := strings.Cut(pair, "=")
		parts = appendEscaped(parts, value)
		if strings.Contains(value, "+") {
			parts = appendEscaped(parts, strings.ReplaceAll(value, "+", " "))
		}
	}
	return parts
}

// appendEscaped appends a part of a URL as it is written, and as it reads without escapes.
func appendEscaped(parts []string, part string) []string {
	if part == "" {
		return parts
	}
	plain, err := url.PathUnescape(part)
	if err != nil || !utf8.ValidString(plain) {
		return append(parts, part)
	}
	return append(parts, part, plain, (&url.URL{Path: plain}).EscapedPath())
}
