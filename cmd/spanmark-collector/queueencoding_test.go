package main

import (
	"bytes"
	"context"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/exporter/exporterhelper/xexporterhelper"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

var standardQueue = xexporterhelper.NewTracesQueueBatchSettings()

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func requestNamed(name string) xexporterhelper.Request {
	td := ptrace.NewTraces()
	td.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty().SetName(name)
	_, request, err := standardQueue.Encoding.Unmarshal(must(sizer.MarshalTraces(td)))
	return must(request, err)
}

func TestARequestIsRecalledOnceAndDecodesAsAStandardOne(t *testing.T) {
	e := &recallingEncoding{standard: standardQueue}
	tenant := client.Info{Metadata: client.NewMetadata(map[string][]string{"x-tenant": {"a"}})}
	ctx, cancel := context.WithCancel(client.NewContext(t.Context(), tenant))
	request := requestNamed("work")
	must(e.Marshal(ctx, requestNamed("work"))) // The queue fails to store this one.
	stored, want := must(e.Marshal(ctx, request)), must(standardQueue.Encoding.Marshal(ctx, request))
	cancel()

	for _, isRecalled := range []bool{true, false} {
		gotContext, got, err := e.Unmarshal(stored)
		if err != nil || gotContext.Err() != nil || (got == request) != isRecalled {
			t.Fatalf("got %v in %v, %v; want it recalled: %v", got, gotContext, err, isRecalled)
		}
		if again := must(standardQueue.Encoding.Marshal(gotContext, got)); !bytes.Equal(again, want) {
			t.Errorf("got %q, want %q", again, want)
		}
	}
	if len(e.latest) > 0 || e.size != 0 {
		t.Errorf("%d requests of %d bytes are still kept", len(e.latest), e.size)
	}
}

func TestABacklogIsKeptOnlyOnDisk(t *testing.T) {
	for size, want := range map[int]int{1: maxKeptRequests, maxKeptBytes / 4: 3, maxKeptBytes: 0} {
		e, request := &recallingEncoding{standard: standardQueue}, requestNamed(strings.Repeat("x", size))
		for range 2*want + 2 {
			must(e.Marshal(t.Context(), request))
		}
		if len(e.latest) != want {
			t.Errorf("of requests of %d bytes, %d are kept, want %d", size, len(e.latest), want)
		}
	}
}
