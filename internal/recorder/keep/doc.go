// Package keep decides which traces are exported although no sampler chose them. The
// recorder and the Collector's components share it, so that all keep by the same rules.
//
//	a span is slow, or fails ──▶ Traces.Ask ────┐
//	                                            ├─▶ Traces.Advance ─▶ the holder of the spans
//	keep_server ──▶ Follower ──▶ Traces.Hear ───┘
//
// The holder looks in its ring for the traces that Advance returns, and asks
// [Traces.ReasonOf] about every span that it finds there or gets later. It sends a kept
// span with [AppendMarks]. From those marks a Collector makes a [Notice], which tells all
// other processes to send their parts of the trace.
package keep
