package filter

import (
	"errors"
	"strconv"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/otlp/pattern"
)

// A SpanChoice chooses spans by name or by id. The zero value chooses all.
type SpanChoice struct {
	names pattern.List
	// ids has the first digits of span ids, in lower case.
	ids []string
}

// leastIDDigits keeps a name such as "feed" from choosing spans by their ids.
const leastIDDigits = 8

// Add takes a pattern for names. Text that could begin a span id also chooses by id.
func (c *SpanChoice) Add(text string) error {
	name, err := pattern.Parse(text)
	if err != nil {
		return err
	}
	c.names = append(c.names, name)
	if id, err := ParseID(text); err == nil && len(id) >= leastIDDigits {
		c.ids = append(c.ids, string(id))
	}
	return nil
}

// Has reports whether the span is chosen.
func (c *SpanChoice) Has(s spantree.Span) bool {
	for _, digits := range c.ids {
		id := s.ID().String()
		if strings.HasPrefix(id, digits) || strings.TrimLeft(id, "0") == digits {
			return true
		}
	}
	return c.names.Match(s.Name())
}

// A Condition asks for an attribute whose value matches.
type Condition struct {
	Key   string
	value pattern.Pattern
}

// ParseCondition reads KEY=VALUE, in which the value is a pattern or a comparison. It
// reads KEY>=1 as KEY=>=1, and KEY!=VALUE as KEY=!VALUE.
func ParseCondition(text string) (Condition, error) {
	i := strings.IndexAny(text, "=<>")
	if i < 0 {
		return Condition{}, errWantCondition
	}
	key, value := text[:i], text[i:]
	if plain, isEqual := strings.CutPrefix(value, "="); isEqual {
		value = plain
		if positive, negated := strings.CutSuffix(key, "!"); negated {
			key, value = positive, "!"+value
		}
	}
	if key = strings.TrimSpace(key); key == "" {
		return Condition{}, errWantCondition
	}
	parsed, err := pattern.ParseValue(value)
	return Condition{key, parsed}, err
}

var errWantCondition = errors.New("want a key and a value, such as 'url.path=/cart/*' or 'retries>=3'")

func (c Condition) metBy(s spantree.Span) bool {
	for v := range s.Values(c.Key) {
		if (pattern.List{c.value}).MatchValue(c.comparable(v)) {
			return true
		}
	}
	return false
}

// comparable returns a value as patterns take it. Many tracers write numbers as text,
// so for a comparison such text counts as a number.
func (c Condition) comparable(v spantree.Value) attribute.Value {
	switch {
	case !c.value.Compares():
	case v.Type() == pcommon.ValueTypeInt:
		return attribute.Int64Value(v.Int())
	case v.Type() == pcommon.ValueTypeDouble:
		return attribute.Float64Value(v.Double())
	default:
		if n, err := strconv.ParseFloat(v.Str(), 64); err == nil {
			return attribute.Float64Value(n)
		}
	}
	return attribute.StringValue(v.String())
}
