// Package defaults holds the rules that apply to each source of markers before
// any of the user's.
package defaults

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spanmark/spanmark/internal/mapper/rules"
	"github.com/spanmark/spanmark/internal/mapper/rules/ruleyaml"
)

//go:embed *.yaml
var files embed.FS

// For returns the rules for a source of markers: "firefox", "jfr", "xray" or
// "gotrace". Any other source has none. With keepAll the rules still name spans
// and fields, but drop and redact nothing.
func For(source string, keepAll bool) (rules.List, error) {
	text, err := files.ReadFile(source + ".yaml")
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var list rules.List
	if err == nil {
		list, err = ruleyaml.Parse(text)
	}
	if err != nil {
		return nil, fmt.Errorf("default rules for %s: %w", source, err)
	}
	if keepAll {
		for i := range list {
			rule := &list[i]
			rule.Drop, rule.DropFields, rule.Redact, rule.StripURL = nil, nil, nil, nil
		}
	}
	return list, nil
}
