// Package ruleyaml reads rules as users write them. It is apart from package
// rules so that the recorder, which has no rules, links no YAML.
package ruleyaml

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"go.opentelemetry.io/otel/attribute"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"go.yaml.in/yaml/v3"

	"github.com/spanmark/spanmark/internal/mapper/rules"
	"github.com/spanmark/spanmark/internal/otlp/pattern"
)

// Parse reads a YAML file that holds a list of rules, by itself or under the
// key "rules". An error names the line and key that are wrong.
func Parse(text []byte) (rules.List, error) {
	var list rules.List
	readList := func(n node) error { return appendRules(&list, n) }
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return list, nil
		}
		if err != nil {
			return nil, err
		}
		top := node{Node: document.Content[0]}
		if top.Kind == yaml.MappingNode {
			err = top.keys(map[string]func(node) error{"rules": readList})
		} else {
			err = readList(node{top.Node, "rules"})
		}
		if err != nil {
			return nil, err
		}
	}
}

// Decode reads a list of rules that a configuration library has already parsed
// into maps, slices and scalars.
func Decode(parsed []map[string]any) (rules.List, error) {
	var top yaml.Node
	if err := top.Encode(parsed); err != nil {
		return nil, err
	}
	var list rules.List
	if err := appendRules(&list, node{&top, "rules"}); err != nil {
		return nil, err
	}
	return list, nil
}

func appendRules(list *rules.List, items node) error {
	return items.items(func(n node) error {
		rule := rules.Rule{ID: fmt.Sprintf("rules[%d]", len(*list))}
		err := readRule(&rule, n)
		*list = append(*list, rule)
		return err
	})
}

var (
	booleans   = map[string]bool{"true": true, "false": false}
	phases     = map[string]bool{"instant": true, "interval": false}
	traceModes = map[string]bool{"thread": true, "interval": false}
	statuses   = map[string]tracepb.Status_StatusCode{
		"unset": tracepb.Status_STATUS_CODE_UNSET,
		"ok":    tracepb.Status_STATUS_CODE_OK,
		"error": tracepb.Status_STATUS_CODE_ERROR,
	}
	kinds = map[string]tracepb.Span_SpanKind{
		"internal": tracepb.Span_SPAN_KIND_INTERNAL,
		"server":   tracepb.Span_SPAN_KIND_SERVER,
		"client":   tracepb.Span_SPAN_KIND_CLIENT,
		"producer": tracepb.Span_SPAN_KIND_PRODUCER,
		"consumer": tracepb.Span_SPAN_KIND_CONSUMER,
	}
)

func readRule(r *rules.Rule, n node) error {
	acts := false
	action := func(read func(node) error) func(node) error {
		return func(n node) error {
			acts = true
			return read(n)
		}
	}
	err := n.keys(map[string]func(node) error{
		"id":             func(n node) (err error) { r.ID, err = n.text(); return err },
		"match":          func(n node) error { return readMatch(&r.Match, n) },
		"drop":           action(oneOf(&r.Drop, booleans)),
		"rename_fields":  action(func(n node) error { return readRenames(r, n) }),
		"redact":         action(patternList(&r.Redact, pattern.Parse)),
		"strip_url":      action(patternList(&r.StripURL, pattern.Parse)),
		"set":            action(func(n node) error { return readAssignments(r, n) }),
		"name":           action(templateList(&r.Name)),
		"drop_fields":    action(patternList(&r.DropFields, pattern.Parse)),
		"kind":           action(oneOf(&r.Kind, kinds)),
		"status":         action(oneOf(&r.Status, statuses)),
		"status_message": action(templateList(&r.StatusMessage)),
		"async":          action(oneOf(&r.Async, booleans)),
		"trace":          action(oneOf(&r.PerThread, traceModes)),
	})
	if err == nil && !acts {
		return n.errorf("the rule does nothing; give it an action, such as drop: true")
	}
	return err
}

func readMatch(m *rules.Match, n node) error {
	return n.keys(map[string]func(node) error{
		"name":         patternList(&m.Name, pattern.Parse),
		"category":     patternList(&m.Category, pattern.Parse),
		"subcategory":  patternList(&m.Subcategory, pattern.Parse),
		"type":         patternList(&m.Type, pattern.Parse),
		"phase":        oneOf(&m.Instant, phases),
		"shorter_than": duration(&m.ShorterThan),
		"at_least":     duration(&m.AtLeast),
		"without":      patternList(&m.Without, pattern.Parse),
		"fields": func(n node) error {
			return n.entries(func(key string, value node) error {
				field := rules.FieldMatch{Key: key}
				err := patternList(&field.Value, pattern.ParseValue)(value)
				m.Fields = append(m.Fields, field)
				return err
			})
		},
	})
}

func readRenames(r *rules.Rule, n node) error {
	r.Rename = map[attribute.Key]attribute.Key{}
	return n.entries(func(from string, value node) error {
		to, err := value.text()
		if err == nil && to == "" {
			return value.errorf("the new key is empty; to remove a field, use drop_fields")
		}
		r.Rename[attribute.Key(from)] = attribute.Key(to)
		return err
	})
}

func readAssignments(r *rules.Rule, n node) error {
	return n.entries(func(key string, value node) error {
		text, err := value.text()
		if err != nil {
			return err
		}
		a := rules.Assignment{KeyValue: attribute.KeyValue{Key: attribute.Key(key)}}
		switch value.ShortTag() {
		case "!!bool":
			a.Value, err = decodeAs(value, attribute.BoolValue)
		case "!!int":
			a.Value, err = decodeAs(value, attribute.Int64Value)
		case "!!float":
			a.Value, err = decodeAs(value, attribute.Float64Value)
		default:
			a.Value = attribute.StringValue("")
			a.Template, err = rules.ParseTemplate(text)
		}
		if err != nil {
			return value.errorf("%v", err)
		}
		r.Set = append(r.Set, a)
		return nil
	})
}
