// Package panicwatch is a switch that package auto sets for package functrace.
package panicwatch

import "sync/atomic"

// On makes a panic flush the totals as it leaves a goroutine's outermost call.
// Each outermost call then costs a look at the stack.
var On atomic.Bool
