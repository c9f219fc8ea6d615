package otlp

import "github.com/spanmark/spanmark/internal/otlp/wire"

// named returns the member of m that a name in JSON stands for, or nil.
func named(m *wire.Message, name []byte) *wire.Member {
	for i := range m.Members {
		if m.Members[i].Name == string(name) {
			return &m.Members[i]
		}
	}
	for i := range m.Members {
		if spells(name, m.Members[i].Name) {
			return &m.Members[i]
		}
	}
	return nil
}

// spells reports whether name is want, but for case and underscores.
func spells(name []byte, want string) bool {
	const lower = 'a' - 'A'
	for _, c := range name {
		if c == '_' {
			continue
		}
		if want == "" || c|lower != want[0]|lower {
			return false
		}
		want = want[1:]
	}
	return want == ""
}
