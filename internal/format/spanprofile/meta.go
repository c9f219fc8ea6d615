package spanprofile

import (
	"fmt"
	"strconv"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/geckofile"
	"github.com/spanmark/spanmark/internal/otlp/attrconv"
	"github.com/spanmark/spanmark/marker"
)

// meta is what markers refer to. Its resources and scopes hold no spans.
type meta struct {
	layout    int
	zero      int64 // Unix nanoseconds.
	limits    format.Limits
	countItem func() error                 // It counts an element of a literal.
	fields    map[string][]geckofile.Field // By marker type.
	resources []ptrace.ResourceSpans
	scopes    []ptrace.ScopeSpans
	types     map[string]int // The scopes that hold schemas, by name.
}

func newMeta(from *geckofile.Meta, limits format.Limits, countItem func() error) (*meta, error) {
	m := &meta{
		layout: from.Layout, zero: from.StartTime * 1e6, limits: limits, countItem: countItem,
		fields: map[string][]geckofile.Field{}, types: map[string]int{},
	}
	for _, s := range from.Schemas {
		m.fields[s.Name] = s.Fields
	}
	for _, s := range from.Sections {
		if err := m.addSection(s); err != nil {
			return nil, fmt.Errorf("%.40q: %w", s.Label, err)
		}
	}
	return m, nil
}

func (m *meta) addSection(s geckofile.Section) error {
	ss := ptrace.NewScopeSpans()
	scope := ss.Scope()
	if err := m.readEntries(ss, s.Entries); err != nil {
		return err
	}
	switch s.Kind {
	case geckofile.KindResource:
		rs := ptrace.NewResourceSpans()
		rs.SetSchemaUrl(ss.SchemaUrl())
		rs.Resource().SetDroppedAttributesCount(scope.DroppedAttributesCount())
		scope.Attributes().MoveTo(rs.Resource().Attributes())
		m.resources = append(m.resources, rs)
	case geckofile.KindScope:
		_, typed := scope.Attributes().Get(marker.KeySchema)
		if _, seen := m.types[scope.Name()]; typed && !seen {
			m.types[scope.Name()] = len(m.scopes)
		}
		m.scopes = append(m.scopes, ss)
	}
	return nil
}

// readEntries reads any section as a scope, which has all that a resource has.
func (m *meta) readEntries(dst ptrace.ScopeSpans, entries []geckofile.Entry) error {
	var attrs []geckofile.Entry
	var keys []string
	for _, e := range entries {
		switch e.Holds {
		case geckofile.HoldsName:
			dst.Scope().SetName(e.Value)
		case geckofile.HoldsVersion:
			dst.Scope().SetVersion(e.Value)
		case geckofile.HoldsSchemaURL:
			dst.SetSchemaUrl(e.Value)
		case geckofile.HoldsDropped:
			n, err := parseCount(e.Value)
			if err != nil {
				return err
			}
			dst.Scope().SetDroppedAttributesCount(n)
		default:
			attrs, keys = append(attrs, e), append(keys, e.Label)
		}
	}
	return fill(dst.Scope().Attributes(), keys, func(i int, v pcommon.Value) error {
		if attrs[i].Holds == geckofile.HoldsLiteral {
			return geckofile.ParseLiteral(v, attrs[i].Value, m.limits.CheckDepth, m.countItem)
		}
		v.SetStr(attrs[i].Value)
		return nil
	})
}

func fill(dst pcommon.Map, keys []string, set func(i int, v pcommon.Value) error) error {
	attrconv.PutKeys(dst, keys)
	i := 0
	for _, v := range dst.All() {
		if err := set(i, v); err != nil {
			return fmt.Errorf("attribute %.40q: %w", keys[i], err)
		}
		i++
	}
	return nil
}

func parseCount(text string) (uint32, error) {
	n, err := strconv.ParseUint(text, 10, 32)
	return uint32(n), err
}
