//go:build purego

package wire

func aliasOf(b []byte) string { return string(b) }
