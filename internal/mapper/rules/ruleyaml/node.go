package ruleyaml

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.yaml.in/yaml/v3"

	"github.com/spanmark/spanmark/internal/mapper/rules"
	"github.com/spanmark/spanmark/internal/otlp/pattern"
)

// A node is a part of a rules file, with the path that an error names it by.
type node struct {
	*yaml.Node
	path string
}

func (n node) child(c *yaml.Node, step string) node {
	if c.Kind == yaml.AliasNode {
		c = c.Alias
	}
	return node{c, strings.TrimPrefix(n.path+step, ".")}
}

func (n node) errorf(format string, args ...any) error {
	where := n.path
	if n.Line > 0 {
		where = fmt.Sprintf("line %d: %s", n.Line, where)
	}
	return fmt.Errorf("%s: %s", where, fmt.Sprintf(format, args...))
}

func (n node) isNull() bool { return n.ShortTag() == "!!null" }

func (n node) text() (string, error) {
	switch {
	case n.Kind == yaml.MappingNode:
		return "", n.errorf("want text, not a mapping; put quotes around text that starts with {")
	case n.Kind != yaml.ScalarNode:
		return "", n.errorf("want one value, not a list")
	case n.isNull():
		return "", n.errorf("the value is missing")
	case !strings.HasPrefix(n.ShortTag(), "!!") || n.Style&yaml.TaggedStyle != 0:
		return "", n.errorf("put quotes around text that starts with !")
	}
	return n.Value, nil
}

func (n node) items(read func(node) error) error {
	if n.Kind != yaml.SequenceNode && !n.isNull() {
		return n.errorf("want a list, with a dash before each item")
	}
	for i, item := range n.Content {
		if err := read(n.child(item, fmt.Sprintf("[%d]", i))); err != nil {
			return err
		}
	}
	return nil
}

// texts reads one text or a list of them.
func (n node) texts(read func(string) error) error {
	one := func(n node) error {
		text, err := n.text()
		if err != nil {
			return err
		}
		if err := read(text); err != nil {
			return n.errorf("%v", err)
		}
		return nil
	}
	switch {
	case n.Kind != yaml.SequenceNode:
		return one(n)
	case len(n.Content) == 0:
		return n.errorf("the list is empty")
	}
	return n.items(one)
}

func (n node) entries(read func(key string, value node) error) error {
	if n.Kind != yaml.MappingNode {
		return n.errorf("want keys with values")
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(n.Content, 2) {
		key := pair[0].Value
		value := n.child(pair[1], "."+key)
		if seen[key] {
			return node{pair[0], value.path}.errorf("the key is given twice")
		}
		seen[key] = true
		if err := read(key, value); err != nil {
			return err
		}
	}
	return nil
}

// keys reads a mapping that may have only the known keys.
func (n node) keys(known map[string]func(node) error) error {
	return n.entries(func(key string, value node) error {
		if read := known[key]; read != nil {
			return read(value)
		}
		at := slices.IndexFunc(n.Content, func(c *yaml.Node) bool { return c.Value == key })
		return node{n.Content[at], value.path}.errorf("unknown key, want one of %s", choices(known))
	})
}

func choices[T any](m map[string]T) string { return strings.Join(slices.Sorted(maps.Keys(m)), ", ") }

func oneOf[T any](dst **T, values map[string]T) func(node) error {
	return func(n node) error {
		text, err := n.text()
		if err != nil {
			return err
		}
		v, ok := values[strings.ToLower(text)]
		if !ok {
			return n.errorf("unknown value %q, want one of %s", text, choices(values))
		}
		*dst = &v
		return nil
	}
}

func patternList(dst *rules.Patterns, parse func(string) (pattern.Pattern, error)) func(node) error {
	return func(n node) error {
		return n.texts(func(text string) error {
			p, err := parse(text)
			*dst = append(*dst, p)
			return err
		})
	}
}

func templateList(dst *[]rules.Template) func(node) error {
	return func(n node) error {
		return n.texts(func(text string) error {
			t, err := rules.ParseTemplate(text)
			*dst = append(*dst, t)
			return err
		})
	}
}

func duration(dst *time.Duration) func(node) error {
	return func(n node) error {
		text, err := n.text()
		if err != nil {
			return err
		}
		*dst, err = time.ParseDuration(text)
		if err != nil || *dst <= 0 {
			return n.errorf("%q is not a positive duration with a unit, such as 1.5ms", text)
		}
		return nil
	}
}

func decodeAs[T any](n node, value func(T) attribute.Value) (attribute.Value, error) {
	var v T
	err := n.Decode(&v)
	return value(v), err
}
