package gecko

import (
	"cmp"

	"github.com/spanmark/spanmark/internal/format/geckofile"
)

// DefaultMaxLanes is the default of [WithMaxLanes].
const DefaultMaxLanes = 16

// An Option changes how a profile is written.
type Option func(*config)

// In a config, zero stands for the default.
type config struct {
	title    string
	redact   []string
	maxLanes int
	plain    bool
	keepSkew bool
	// aligned says that the traces were moved to start together.
	aligned bool

	// Where a large profile loses detail. Only tests change them.
	maxDetailedSpans, maxSteps, maxRepeated int
}

func (c config) withDefaults() config {
	c.maxLanes = cmp.Or(c.maxLanes, DefaultMaxLanes)
	c.maxDetailedSpans, c.maxSteps = cmp.Or(c.maxDetailedSpans, maxDetailedSpans), cmp.Or(c.maxSteps, maxSteps)
	c.maxRepeated = cmp.Or(c.maxRepeated, maxRepeated)
	c.title = cmp.Or(c.title, "OpenTelemetry traces")
	return c
}

// WithTitle sets the name that the viewer shows for the profile.
func WithTitle(title string) Option { return func(c *config) { c.title = title } }

// WithMaxLanes sets how many threads a service instance may use for concurrent
// work. A number below 1 counts as 1, and one above 1,000 as 1,000. A span that
// finds no free lane is still a marker, and still counts in "All spans" and
// "Critical path".
func WithMaxLanes(n int) Option {
	return func(c *config) { c.maxLanes = min(max(n, 1), geckofile.MaxLanes) }
}

// WithoutCompression writes plain JSON in place of gzip.
func WithoutCompression() Option { return func(c *config) { c.plain = true } }

// WithoutSkewCorrection draws every span at its own times. By default the spans of a
// host whose clock is off are shifted to fit their callers. Either way the profile
// reads back with the times as given.
func WithoutSkewCorrection() Option { return func(c *config) { c.keepSkew = true } }

// WithRedaction replaces by "REDACTED" the value of each attribute whose key
// matches one of the patterns: on resources, scopes, spans, events and links,
// and inside maps. In a pattern, * matches any text, and case does not matter.
//
// Copies of such a value, and of its parts if it is a URL, are replaced too: in
// the names of spans and events, in status messages and in other attributes.
// marker.schema, marker.type and the flags that begin with "spanmark." stay, since
// they say how to draw a span.
func WithRedaction(patterns ...string) Option {
	return func(c *config) { c.redact = append(c.redact, patterns...) }
}
