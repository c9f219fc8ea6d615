package backend

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"unicode"

	"github.com/spanmark/spanmark/internal/otlp/redact"
)

// A Header is the fields that a user adds to requests, such as a token or a tenant.
// The zero value has none.
type Header struct {
	fields  http.Header
	secrets *redact.Secrets
}

// minSecretBytes is the least length of a value that is hidden in messages. A shorter one,
// such as the tenant 1, would take the numbers of lines and addresses with it.
const minSecretBytes = 4

var headerLine = regexp.MustCompile("(?s)^([-!#$%&'*+.^_`|~0-9A-Za-z]+) *[:=](.*)$")

// ParseHeader reads lines of the form "Name: value" or "Name=value". Its errors repeat
// nothing of a line, since any part of a malformed one may be the secret.
func ParseHeader(lines []string) (Header, error) {
	h := Header{fields: http.Header{}, secrets: new(redact.Secrets)}
	for i, line := range lines {
		name, value, err := parseField(line)
		if err != nil {
			return Header{}, fmt.Errorf("--header number %d %w", i+1, err)
		}
		h.fields.Add(name, value)
		if len(value) >= minSecretBytes && name != "Host" {
			h.secrets.Add(value, redact.Place{})
		}
	}
	return h, nil
}

func parseField(line string) (name, value string, err error) {
	parts := headerLine.FindStringSubmatch(strings.TrimSpace(line))
	if parts == nil {
		return "", "", errors.New("is not of the form 'Name: value'")
	}
	name, value = http.CanonicalHeaderKey(parts[1]), strings.TrimSpace(parts[2])
	switch {
	case value == "":
		return "", "", errors.New("has no value; put 'Name: value' in quotes")
	case strings.ContainsFunc(value, func(r rune) bool { return unicode.IsControl(r) && r != '\t' }):
		return "", "", errors.New("has a line break or another control character")
	}
	return name, value, nil
}

// IsEmpty reports whether the header has no fields.
func (h Header) IsEmpty() bool { return len(h.fields) == 0 }

// Hide returns text without the header's values. A server may repeat one in its answer.
func (h Header) Hide(text string) string {
	if h.IsEmpty() {
		return text
	}
	return h.secrets.HideInName(text, redact.Place{})
}

func (h Header) addTo(req *http.Request) {
	for name, values := range h.fields {
		req.Header[name] = values
	}
	if host := h.fields.Get("Host"); host != "" {
		req.Host = host
	}
}

func (h Header) removeFrom(req *http.Request) {
	for name := range h.fields {
		req.Header.Del(name)
	}
	req.Header.Set("Accept-Encoding", "gzip")
	req.Host = ""
}
