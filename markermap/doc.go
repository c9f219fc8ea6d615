// Package markermap turns markers into OpenTelemetry spans and events.
//
// An interval becomes a span, under the smallest interval that contains it on
// its thread, or else under the span that it was recorded under. A start pairs
// with an end to make an interval. An instant becomes an event. [Rules] drop,
// rename and redact on the way, and [Stats] accounts for every marker.
//
// A [File] maps input that ends, and decides everything at once. A [Stream]
// maps input that goes on, and decides each marker after a wait. Both take
// markers as marker.Marker values or as marker spans, the form in which they
// travel over OTLP. An [Encoder] writes that form.
package markermap
