// Package markermap turns markers into OpenTelemetry spans and events.
//
// An interval becomes a span, under the smallest interval that contains it on
// its thread, or else under the span that it was recorded under. A start pairs
// with an end to make an interval. An instant becomes an event. [Rules] drop,
// rename and redact on the way, and [Stats] accounts for every marker.
//
// A [File] maps input that ends, and decides everything at once. A [Stream]
// maps input that goes on, and decides each marker after a wait. Both take
// markers as [marker.Marker] values or as marker spans, the form in which they
// travel over OTLP. An [Encoder] writes that form.
package markermap

// File and Stream are two faces of one engine, in which a marker goes through
// four steps:
//
//  1. Hold (prepare.go, hold.go). The marker becomes a compact record with a sequence
//     number. It joins the lane of its thread and parent. Starts and ends also
//     join the track on which they may pair.
//  2. Pair (pair.go). A track's starts and ends become intervals.
//  3. Place (nest.go, place.go). A lane's records get a parent and a trace.
//  4. Write (write.go). Placed records become batches of pdata.
//
// Steps 2 to 4 run in a flush (flush.go), up to a cut in the sequence numbers. A File
// flushes once, past the last number. A Stream turns the time into a cut.
