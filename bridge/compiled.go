//go:build !spanmark_off

package bridge

const markersCompiled = true
