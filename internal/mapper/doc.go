// Package mapper turns markers into OpenTelemetry spans and events, for the
// recorder, the command and the Collector. Package markermap offers part of it
// to other programs.
//
// [File] and [Stream] are two faces of one engine, in which a marker goes through
// four steps:
//
//  1. Hold (prepare.go, hold.go). The marker becomes a compact record with a sequence
//     number. It joins the lane of its thread and parent. Starts and ends also
//     join the track on which they may pair.
//  2. Pair (pair.go). A track's starts and ends become intervals.
//  3. Place (nest.go, place.go). A lane's records get a parent and a trace.
//  4. Write (write.go, batch.go). Placed records become batches, and those pdata.
//
// Steps 2 to 4 run in a flush (flush.go), up to a cut in the sequence numbers. A File
// flushes once, past the last number. A Stream turns the time into a cut.
package mapper
