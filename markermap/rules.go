package markermap

import (
	"github.com/spanmark/spanmark/internal/mapper/rules"
	"github.com/spanmark/spanmark/internal/mapper/rules/ruleyaml"
)

// Rules say which markers to drop and how to present the rest. Every rule that
// matches a marker applies, in order, to what the earlier ones left. The zero
// value has none.
type Rules struct{ list rules.List }

// ParseRules reads a YAML file that holds a list of rules, by itself or under
// the key "rules". An error names the line and key that are wrong.
func ParseRules(text []byte) (Rules, error) {
	list, err := ruleyaml.Parse(text)
	return Rules{list}, err
}
