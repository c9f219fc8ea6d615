package markermap

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

// A template is text with fields in braces.
type template []templatePart

// A templatePart is literal text or, if it has a key, a field.
type templatePart struct {
	text, key string
	filter    func(*url.URL) string
}

var filters = map[string]func(*url.URL) string{
	"host": (*url.URL).Hostname,
	"path": func(u *url.URL) string { return u.Path },
}

func parseTemplate(text string) (template, error) {
	var t template
	for {
		literal, rest, found := strings.Cut(text, "{")
		if literal != "" {
			t = append(t, templatePart{text: literal})
		}
		if !found {
			return t, nil
		}
		if after, doubled := strings.CutPrefix(rest, "{"); doubled {
			t, text = append(t, templatePart{text: "{"}), after
			continue
		}
		field, after, closed := strings.Cut(rest, "}")
		key, filter, filtered := strings.Cut(field, "|")
		if key = strings.TrimSpace(key); !closed || key == "" {
			return nil, errors.New("want a field's key between { and }; write {{ for a brace")
		}
		part := templatePart{key: key, filter: filters[strings.TrimSpace(filter)]}
		if filtered && part.filter == nil {
			return nil, fmt.Errorf("unknown filter %q, want host or path", filter)
		}
		t, text = append(t, part), after
	}
}

// expand reports false if a field is missing or empty.
func (t template) expand(d *draft) (string, bool) {
	var text string
	for _, part := range t {
		if part.key == "" {
			text += part.text
			continue
		}
		v, ok := d.lookup(part.key)
		value := v.String()
		if ok && part.filter != nil {
			u, err := url.Parse(value)
			if ok = err == nil; ok {
				value = part.filter(u)
			}
		}
		if !ok || value == "" {
			return "", false
		}
		text += value
	}
	return text, true
}

// expandFirst returns the first of the templates whose fields exist.
func expandFirst(templates []template, d *draft) (string, bool) {
	for _, t := range templates {
		if text, ok := t.expand(d); ok {
			return text, true
		}
	}
	return "", false
}

var (
	urlCredentials = regexp.MustCompile(`://[^\s/?#]*@`)
	// A query runs to the next space. The line and column that follow it in a
	// stack are kept, and so is a closing bracket or quote.
	urlQuery = regexp.MustCompile(`(://[^\s?#]*|(?:^|\s)/[^\s?#]*|\babout:[^\s?#]*)[?#]\S*?((?::\d+){0,2}[)"']?(?:\s|$))`)
	urlData  = regexp.MustCompile(`\b(data:[\w.+-]+/[\w.+-]+)[;,]\S*`)
)

// stripURLs removes the credentials, query, fragment and inline data of every
// URL in text.
func stripURLs(text string) string {
	if strings.Contains(text, "@") {
		text = urlCredentials.ReplaceAllString(text, "://")
	}
	// A match takes the space after it, which the next path needs to be seen.
	for range 2 {
		if strings.ContainsAny(text, "?#") {
			text = urlQuery.ReplaceAllString(text, "$1$2")
		}
	}
	if strings.Contains(text, "data:") {
		text = urlData.ReplaceAllString(text, "$1")
	}
	return text
}
