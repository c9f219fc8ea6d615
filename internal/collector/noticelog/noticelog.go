// Package noticelog has notices of kept traces as log records. In that form they go from
// the connector keep_notice to the exporter keep_server, over any pipeline for logs.
// It also says which spans cause a notice, on which the connector and the processor keep agree.
package noticelog

import (
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/marker"
)

// EventName tells a notice from an ordinary log record, which may have a trace id too.
const EventName = "spanmark.keep_notice"

// An Entry is a notice with the time at which a Collector made it.
type Entry struct {
	keep.Notice
	Made time.Time
}

// Encode returns a log record for each entry, under an empty resource and scope.
func Encode(entries []Entry) plog.Logs {
	logs := plog.NewLogs()
	records := logs.ResourceLogs().AppendEmpty().ScopeLogs().AppendEmpty().LogRecords()
	records.EnsureCapacity(len(entries))
	for _, e := range entries {
		record := records.AppendEmpty()
		record.SetEventName(EventName)
		record.SetTraceID(pcommon.TraceID(e.TraceID))
		record.SetTimestamp(pcommon.Timestamp(e.Time))
		record.SetObservedTimestamp(pcommon.NewTimestampFromTime(e.Made))
		if e.Reason != keep.NotKept {
			record.Attributes().PutStr(marker.KeyKeptReason, e.Reason.String())
		}
	}
	return logs
}

// Decode returns the notices among the records, and counts the other records.
// A notice without an observed time counts as made now.
func Decode(logs plog.Logs) (entries []Entry, others int) {
	for _, resource := range logs.ResourceLogs().All() {
		for _, scope := range resource.ScopeLogs().All() {
			for _, record := range scope.LogRecords().All() {
				if record.EventName() != EventName || record.TraceID().IsEmpty() {
					others++
					continue
				}
				entries = append(entries, entryOf(record))
			}
		}
	}
	return entries, others
}

func entryOf(record plog.LogRecord) Entry {
	e := Entry{Made: record.ObservedTimestamp().AsTime()}
	if record.ObservedTimestamp() == 0 {
		e.Made = time.Now()
	}
	e.TraceID = trace.TraceID(record.TraceID())
	e.Time = int64(record.Timestamp())
	if reason, ok := record.Attributes().Get(marker.KeyKeptReason); ok {
		e.Reason = keep.ReasonNamed(reason.Str())
	}
	return e
}
