//go:build !amd64 || purego || race

package proc

import "sync/atomic"

// Publish stores v after all earlier stores.
func Publish(p *atomic.Uint64, v uint64) { p.Store(v) }
