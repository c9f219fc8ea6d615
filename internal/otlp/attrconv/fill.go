package attrconv

import (
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// maxSearched is the size up to which a map is filled by pdata's own search for each key.
const maxSearched = 64

// Fill replaces the content of m, in linear time. It calls set with the place
// of each key in keys. Of equal keys, the last counts.
func Fill(m pcommon.Map, keys []string, set func(i int, v pcommon.Value)) {
	last := make(map[string]int, len(keys))
	distinct := make([]string, 0, len(keys))
	for i, key := range keys {
		if _, seen := last[key]; !seen {
			distinct = append(distinct, key)
		}
		last[key] = i
	}
	m.Clear()
	PutKeys(m, distinct)
	for key, v := range m.All() {
		set(last[key], v)
	}
}

// PutKeys gives the empty map m these keys, in order and with repeats, each
// with an empty value. It takes linear time, where putting keys one by one
// searches the map for each.
func PutKeys(m pcommon.Map, keys []string) {
	if fewAndDistinct(keys) {
		m.EnsureCapacity(len(keys))
		for _, k := range keys {
			m.PutEmpty(k)
		}
		return
	}
	// Only pdata's decoder appends to a map without a search.
	td, _ := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(wire.RequestOfKeys(keys)) // It is well formed.
	td.ResourceSpans().At(0).Resource().Attributes().MoveTo(m)
}

func fewAndDistinct(keys []string) bool {
	if len(keys) > maxSearched {
		return false
	}
	for i, k := range keys {
		if slices.Contains(keys[:i], k) {
			return false
		}
	}
	return true
}
