package format

import (
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/spanmark/spanmark/internal/attrconv"
)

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
	attrconv.PutKeys(m, distinct)
	for key, v := range m.All() {
		set(last[key], v)
	}
}
