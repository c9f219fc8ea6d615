package rules

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
)

// A Template is text with fields in braces.
type Template []templatePart

// A templatePart is literal text or, if it has a key, a field.
type templatePart struct {
	text, key string
	filter    func(*url.URL) string
}

var filters = map[string]func(*url.URL) string{
	"host": (*url.URL).Hostname,
	"path": func(u *url.URL) string { return u.Path },
}

// ParseTemplate reads text in which {key} and {key|filter} stand for fields.
func ParseTemplate(text string) (Template, error) {
	var t Template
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
		key = strings.TrimSpace(key)
		if !closed || key == "" {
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
func (t Template) expand(d *Draft) (string, bool) {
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
			if err != nil {
				return "", false
			}
			value = part.filter(u)
		}
		if !ok || value == "" {
			return "", false
		}
		text += value
	}
	return text, true
}

// expandFirst returns the first of the templates whose fields exist.
func expandFirst(templates []Template, d *Draft) (string, bool) {
	for _, t := range templates {
		if text, ok := t.expand(d); ok {
			return text, true
		}
	}
	return "", false
}
