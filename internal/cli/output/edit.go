package output

import (
	"math"
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/otlp/redact"
)

// Redact returns src with the values of some attributes hidden. The patterns,
// of which there may be none, are those of [redact.Keys]. Once all is read,
// idle is given each pattern that hid nothing.
func Redact(src Source, patterns []string, idle func(pattern string)) Source {
	matches := redact.Keys(patterns)
	if matches == nil {
		return src
	}
	return func(yield func(ptrace.Traces) error) error {
		unused := slices.Clone(patterns)
		err := src(func(td ptrace.Traces) error {
			verdicts := map[string]bool{"": false}
			eachValue(td, func(key string, v pcommon.Value) {
				hide, known := verdicts[key]
				if !known {
					hide = matches(key)
					if verdicts[key] = hide; hide {
						unused = slices.DeleteFunc(unused, func(p string) bool { return redact.Keys([]string{p})(key) })
					}
				}
				if hide {
					v.SetStr(redact.Text)
				}
			})
			return yield(td)
		})
		if err != nil {
			return err
		}
		for _, pattern := range unused {
			idle(pattern)
		}
		return nil
	}
}

// SpellNonFinite turns NaN and the infinities into strings. With one of those
// in a trace, Jaeger's UI fails for every search that finds it.
func SpellNonFinite(td ptrace.Traces) (changed int) {
	eachValue(td, func(_ string, v pcommon.Value) {
		switch x := v.Double(); {
		case math.IsNaN(x):
			v.SetStr("NaN")
		case math.IsInf(x, 1):
			v.SetStr("Infinity")
		case math.IsInf(x, -1):
			v.SetStr("-Infinity")
		default:
			return
		}
		changed++
	})
	return changed
}

// A visitor sees a value before those inside it. An array's elements have no key.
type visitor func(key string, v pcommon.Value)

func eachValue(td ptrace.Traces, visit visitor) {
	for _, rs := range td.ResourceSpans().All() {
		visit.attributes(rs.Resource().Attributes())
		for _, ss := range rs.ScopeSpans().All() {
			visit.attributes(ss.Scope().Attributes())
			for _, s := range ss.Spans().All() {
				visit.attributes(s.Attributes())
				for _, e := range s.Events().All() {
					visit.attributes(e.Attributes())
				}
				for _, l := range s.Links().All() {
					visit.attributes(l.Attributes())
				}
			}
		}
	}
}

func (visit visitor) attributes(m pcommon.Map) {
	for key, v := range m.All() {
		visit.value(key, v)
	}
}

func (visit visitor) value(key string, v pcommon.Value) {
	visit(key, v)
	switch v.Type() {
	case pcommon.ValueTypeMap:
		visit.attributes(v.Map())
	case pcommon.ValueTypeSlice:
		for _, item := range v.Slice().All() {
			visit.value("", item)
		}
	}
}
