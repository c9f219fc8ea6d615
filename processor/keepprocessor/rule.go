package keepprocessor

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/otlp/attrconv"
	"github.com/spanmark/spanmark/internal/otlp/pattern"
)

// A RuleConfig is conditions that one span has to meet together. Where a field takes patterns,
// it is a string, a number, a bool, or a []any of them.
type RuleConfig struct {
	// Service has patterns for the span's service.
	Service any `mapstructure:"service"`
	// Name has patterns for the span's name.
	Name any `mapstructure:"name"`
	// Attributes has patterns or comparisons for attributes of the span, or else of its resource.
	Attributes map[string]any `mapstructure:"attributes"`
	// AtLeast is the least duration.
	AtLeast time.Duration `mapstructure:"at_least"`
	// Failed asks for the status Error.
	Failed bool `mapstructure:"failed"`

	_ struct{} // Prevents unkeyed literals.
}

// A rule is a parsed [RuleConfig]. An empty list of patterns matches everything.
type rule struct {
	service, name pattern.List
	attributes    []condition
	atLeast       time.Duration
	failed        bool
}

type condition struct {
	key      string
	patterns pattern.List
	// isMetByResource counts for a span that lacks the key. [rule.forResource] sets it.
	isMetByResource bool
}

func parseRules(configs []RuleConfig) ([]rule, error) {
	rules := make([]rule, len(configs))
	errs := make([]error, len(configs))
	for i, c := range configs {
		rules[i], errs[i] = parseRule(fmt.Sprintf("rules[%d]", i), c)
	}
	return rules, errors.Join(errs...)
}

// parseRule names the rule by its path in errors.
func parseRule(path string, c RuleConfig) (rule, error) {
	r := rule{atLeast: c.AtLeast, failed: c.Failed}
	if c.Service == nil && c.Name == nil && len(c.Attributes) == 0 && c.AtLeast == 0 && !c.Failed {
		return r, fmt.Errorf(`%s: it has no condition; name: "*" matches every span`, path)
	}
	var errs []error
	parse := func(key string, value any, parseOne func(string) (pattern.Pattern, error)) pattern.List {
		list, err := parsePatterns(value, parseOne)
		if err != nil {
			errs = append(errs, fmt.Errorf("%s.%s: %w", path, key, err))
		}
		return list
	}
	if c.Service != nil {
		r.service = parse("service", c.Service, pattern.Parse)
	}
	if c.Name != nil {
		r.name = parse("name", c.Name, pattern.Parse)
	}
	for _, key := range slices.Sorted(maps.Keys(c.Attributes)) {
		patterns := parse("attributes."+key, c.Attributes[key], pattern.ParseValue)
		r.attributes = append(r.attributes, condition{key: key, patterns: patterns})
	}
	if c.AtLeast != 0 && c.AtLeast < time.Microsecond {
		errs = append(errs, fmt.Errorf("%s.at_least: %v is under 1µs; give it a unit, as in 250ms", path, c.AtLeast))
	}
	return r, errors.Join(errs...)
}

var errWantPatterns = errors.New(`want a pattern or a list of patterns; "*" matches any value`)

func parsePatterns(value any, parseOne func(string) (pattern.Pattern, error)) (list pattern.List, err error) {
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	if len(items) == 0 {
		return nil, errWantPatterns
	}
	for _, item := range items {
		switch item.(type) {
		case string, bool, int, int64, uint64, float64:
		default:
			return nil, errWantPatterns
		}
		parsed, err := parseOne(fmt.Sprint(item))
		if err != nil {
			return nil, err
		}
		list = append(list, parsed)
	}
	return list, nil
}

// forResource returns a copy of the rule for the spans of one resource.
func (r *rule) forResource(resource pcommon.Map) rule {
	own := *r
	own.attributes = slices.Clone(r.attributes)
	for i, c := range own.attributes {
		value, found := resource.Get(c.key)
		own.attributes[i].isMetByResource = found && c.isMetBy(value)
	}
	return own
}

// isMetBy leaves the service to the caller.
func (r *rule) isMetBy(span ptrace.Span) bool {
	if r.failed && !hasFailed(span) || durationOf(span) < r.atLeast || !r.name.Match(span.Name()) {
		return false
	}
	for _, c := range r.attributes {
		isMet := c.isMetByResource
		if value, found := span.Attributes().Get(c.key); found {
			isMet = c.isMetBy(value)
		}
		if !isMet {
			return false
		}
	}
	return true
}

// isMetBy lets a comparison take text as a number, since many tracers write numbers so.
func (c condition) isMetBy(value pcommon.Value) bool {
	if value.Type() == pcommon.ValueTypeStr && slices.ContainsFunc(c.patterns, pattern.Pattern.Compares) {
		if number, err := strconv.ParseFloat(value.Str(), 64); err == nil {
			return c.patterns.MatchValue(attribute.Float64Value(number))
		}
	}
	return c.patterns.MatchValue(attrconv.Value(value))
}
