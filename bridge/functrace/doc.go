// Package functrace measures function calls: how often each function ran, for
// how long, and who called it.
//
//	var parseFunc = functrace.Define("parse")
//
//	func parse(text string) {
//		defer parseFunc.Enter().Leave()
//		...
//	}
//
// The command "spanmark instrument" writes these lines for whole packages.
//
// Every call counts in the totals that [Functions] returns, and in the frames
// that are open on its goroutine: see [BeginFrame]. A call that lasts at least
// the threshold is also recorded as an interval, under the span that [Bind]
// named. [Start] adds the totals to a recorder's snapshots.
//
// Times are wall time. A function's self time is its own less that of the traced
// functions that it called.
package functrace

// A goroutine has a tracer, which holds its shadow stack, only while it is in a
// traced call or has a binding or a frame. Totals belong to no goroutine: each P
// has its own, by edge, which is a pair of caller and callee. So no two threads
// write the same memory, and a reader adds up the Ps and the open calls without
// stopping a writer.
