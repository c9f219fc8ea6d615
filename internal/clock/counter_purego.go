//go:build !linux || !amd64 || purego

package clock

import "time"

func counter() uint64 { return uint64(time.Since(origin)) }
