package main

import (
	"net/url"
	"slices"
	"strings"

	"github.com/spanmark/spanmark/internal/input"
	"github.com/spanmark/spanmark/internal/input/backend"
)

// parseHeader reads the --header flags, which are for the one origin that the inputs have.
func parseHeader(lines, names []string) (backend.Header, error) {
	header, err := backend.ParseHeader(lines)
	if err != nil {
		return header, usageError{err}
	}
	var origins []string
	for _, name := range names {
		if u, err := url.Parse(name); err == nil && input.IsURL(name) {
			origins = append(origins, backend.Origin(u))
		}
	}
	slices.Sort(origins)
	origins = slices.Compact(origins)
	switch {
	case header.IsEmpty() || len(origins) == 1:
		return header, nil
	case len(origins) == 0:
		return header, usagef("--header is for an input that is a URL, and none is; " +
			"the endpoint of send gets those of OTEL_EXPORTER_OTLP_HEADERS")
	default:
		return header, usagef("--header is sent to one origin only, and the inputs have %s; "+
			"convert those of each to a file first", strings.Join(origins, " and "))
	}
}
