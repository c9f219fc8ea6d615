package noticelog_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/collector/noticelog"
	"github.com/spanmark/spanmark/internal/recorder/keep"
)

func TestNoticesComeBackAsTheyWere(t *testing.T) {
	made := time.Unix(1_800_000_000, 5).UTC()
	want := []noticelog.Entry{
		{Notice: keep.Notice{TraceID: trace.TraceID{1}, Reason: keep.Slow, Time: 7}, Made: made},
		{Notice: keep.Notice{TraceID: trace.TraceID{2}}, Made: made},
	}
	if got, others := noticelog.Decode(noticelog.Encode(want)); !slices.Equal(got, want) || others != 0 {
		t.Errorf("got %v and %d others, want %v", got, others, want)
	}
}

func TestOnlyRecordsWithTheEventNameAndATraceAreNotices(t *testing.T) {
	const text = `{"resourceLogs": [{"scopeLogs": [{"logRecords": [
		{"traceId": "01000000000000000000000000000000", "body": {"stringValue": "an ordinary line"}},
		{"eventName": "spanmark.keep_notice"},
		{"eventName": "spanmark.keep_notice", "traceId": "02000000000000000000000000000000", "timeUnixNano": "9",
		 "attributes": [{"key": "spanmark.kept.reason", "value": {"stringValue": "a later release's\n"}}]}
	]}]}]}`
	synctest.Test(t, func(t *testing.T) {
		logs, err := new(plog.JSONUnmarshaler).UnmarshalLogs([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		got, others := noticelog.Decode(logs)
		want := keep.Notice{TraceID: trace.TraceID{2}, Time: 9}
		if len(got) != 1 || got[0].Notice != want || !got[0].Made.Equal(time.Now()) || others != 2 {
			t.Errorf("got %v and %d others, want %v, made now, and 2", got, others, want)
		}
	})
}
