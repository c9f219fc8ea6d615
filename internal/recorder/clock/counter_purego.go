//go:build !linux || !amd64 || purego

package clock

const trusted = false

func rdtsc() uint64 { return 0 }
