//go:build purego

package wire

func aliasOf(b []byte) string { return string(b) }

func isSame(a, b string) bool { return a == b }
