// Package mapper turns markers into OpenTelemetry spans and events, for the
// recorder, the command and the Collector. It has one way out: each [Span], as
// encoded OTLP, with the markers that it stands for.
//
// [File] and [Stream] are two faces of one engine, in which a marker goes through
// four steps:
//
//  1. Hold (input.go, hold.go). The marker becomes a compact node, and gets the
//     next number. It joins the nest group of its thread and parent. A start or
//     an end also joins the pair group in which it may find its other half.
//  2. Pair (pair.go). The starts and ends of a pair group become intervals.
//  3. Place (nest.go, place.go). The nodes of a nest group get a parent and a trace.
//  4. Write (write.go, encode.go). Placed intervals become spans, and instants
//     their events.
//
// Steps 2 to 4 run in a flush (flush.go), for the markers up to some number. A
// File flushes once, for all of them. A Stream flushes those that have waited.
//
// changes.go says how a Stream's user makes it outlast a kill.
//
// The folders below hold what surrounds the engine: rules that shape markers,
// markerspan for markers that travel as spans, and pdatamap for users of pdata.
package mapper
