package mapper

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.yaml.in/yaml/v3"
)

// Rules say which markers to drop and how to present the rest. Every rule that
// matches a marker applies, in order, to what the earlier ones left. To add a
// user's rules to the defaults, append them.
type Rules []Rule

// A Rule is one entry of a rules file.
type Rule struct {
	id    string
	match match

	drop          *bool
	rename        map[attribute.Key]attribute.Key
	redact        patterns
	stripURL      patterns
	set           []assignment
	name          []template
	dropFields    patterns
	kind          *ptrace.SpanKind
	status        *ptrace.StatusCode
	statusMessage []template
	async         *bool
	perThread     *bool
}

type match struct {
	name, category, subcategory, markerType patterns

	instant              *bool
	shorterThan, atLeast time.Duration
	fields               []fieldMatch
	without              patterns
}

type fieldMatch struct {
	key   string
	value patterns
}

// An assignment sets a field to a constant or, if it has one, a template.
type assignment struct {
	attribute.KeyValue
	template template
}

// ParseRules reads a YAML file that holds a list of rules, by itself or under
// the key "rules". An error names the line and key that are wrong.
func ParseRules(text []byte) (Rules, error) {
	var rules Rules
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return rules, nil
		case err != nil:
			return nil, err
		}
		top := node{Node: document.Content[0]}
		var err error
		if top.Kind == yaml.MappingNode {
			err = top.keys(map[string]func(node) error{"rules": rules.read})
		} else {
			err = rules.read(node{top.Node, "rules"})
		}
		if err != nil {
			return nil, err
		}
	}
}

// DecodeRules reads a list of rules that a configuration library has already
// parsed into maps, slices and scalars.
func DecodeRules(list []map[string]any) (Rules, error) {
	var top yaml.Node
	if err := top.Encode(list); err != nil {
		return nil, err
	}
	var rules Rules
	if err := rules.read(node{&top, "rules"}); err != nil {
		return nil, err
	}
	return rules, nil
}

//go:embed defaults
var defaults embed.FS

// DefaultRules returns the rules for a source of markers: "firefox", "jfr",
// "xray" or "gotrace". Any other source has none. With keepAll they still name
// spans and fields, but drop and redact nothing.
func DefaultRules(source string, keepAll bool) (Rules, error) {
	text, err := defaults.ReadFile("defaults/" + source + ".yaml")
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var rules Rules
	if err == nil {
		rules, err = ParseRules(text)
	}
	if err != nil {
		return nil, fmt.Errorf("default rules for %s: %w", source, err)
	}
	if keepAll {
		for i := range rules {
			r := &rules[i]
			r.drop, r.dropFields, r.redact, r.stripURL = nil, nil, nil, nil
		}
	}
	return rules, nil
}

func (rules *Rules) read(list node) error {
	return list.items(func(n node) error {
		r := Rule{id: fmt.Sprintf("rules[%d]", len(*rules))}
		err := r.read(n)
		*rules = append(*rules, r)
		return err
	})
}

var (
	booleans   = map[string]bool{"true": true, "false": false}
	phases     = map[string]bool{"instant": true, "interval": false}
	traceModes = map[string]bool{"thread": true, "interval": false}
	statuses   = map[string]ptrace.StatusCode{
		"unset": ptrace.StatusCodeUnset, "ok": ptrace.StatusCodeOk, "error": ptrace.StatusCodeError,
	}
	kinds = map[string]ptrace.SpanKind{
		"internal": ptrace.SpanKindInternal, "server": ptrace.SpanKindServer, "client": ptrace.SpanKindClient,
		"producer": ptrace.SpanKindProducer, "consumer": ptrace.SpanKindConsumer,
	}
)

func (r *Rule) read(n node) error {
	acts := false
	action := func(read func(node) error) func(node) error {
		return func(n node) error {
			acts = true
			return read(n)
		}
	}
	err := n.keys(map[string]func(node) error{
		"id":             func(n node) (err error) { r.id, err = n.text(); return err },
		"match":          r.match.read,
		"drop":           action(oneOf(&r.drop, booleans)),
		"rename_fields":  action(r.readRenames),
		"redact":         action(patternList(&r.redact, false)),
		"strip_url":      action(patternList(&r.stripURL, false)),
		"set":            action(r.readAssignments),
		"name":           action(templateList(&r.name)),
		"drop_fields":    action(patternList(&r.dropFields, false)),
		"kind":           action(oneOf(&r.kind, kinds)),
		"status":         action(oneOf(&r.status, statuses)),
		"status_message": action(templateList(&r.statusMessage)),
		"async":          action(oneOf(&r.async, booleans)),
		"trace":          action(oneOf(&r.perThread, traceModes)),
	})
	if err == nil && !acts {
		return n.errorf("the rule does nothing; give it an action, such as drop: true")
	}
	return err
}

func (m *match) read(n node) error {
	return n.keys(map[string]func(node) error{
		"name":         patternList(&m.name, false),
		"category":     patternList(&m.category, false),
		"subcategory":  patternList(&m.subcategory, false),
		"type":         patternList(&m.markerType, false),
		"phase":        oneOf(&m.instant, phases),
		"shorter_than": duration(&m.shorterThan),
		"at_least":     duration(&m.atLeast),
		"without":      patternList(&m.without, false),
		"fields": func(n node) error {
			return n.entries(func(key string, value node) error {
				m.fields = append(m.fields, fieldMatch{key: key})
				return patternList(&m.fields[len(m.fields)-1].value, true)(value)
			})
		},
	})
}

func (r *Rule) readRenames(n node) error {
	r.rename = map[attribute.Key]attribute.Key{}
	return n.entries(func(from string, value node) error {
		to, err := value.text()
		if err == nil && to == "" {
			return value.errorf("the new key is empty; to remove a field, use drop_fields")
		}
		r.rename[attribute.Key(from)] = attribute.Key(to)
		return err
	})
}

func (r *Rule) readAssignments(n node) error {
	return n.entries(func(key string, value node) error {
		text, err := value.text()
		if err != nil {
			return err
		}
		a := assignment{KeyValue: attribute.KeyValue{Key: attribute.Key(key)}}
		switch value.ShortTag() {
		case "!!bool":
			a.Value, err = decodeAs(value, attribute.BoolValue)
		case "!!int":
			a.Value, err = decodeAs(value, attribute.Int64Value)
		case "!!float":
			a.Value, err = decodeAs(value, attribute.Float64Value)
		default:
			a.Value = attribute.StringValue("")
			a.template, err = parseTemplate(text)
		}
		if err != nil {
			return value.errorf("%v", err)
		}
		r.set = append(r.set, a)
		return nil
	})
}
