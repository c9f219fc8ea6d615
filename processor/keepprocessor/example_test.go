package keepprocessor_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor/processortest"

	"github.com/spanmark/spanmark/processor/keepprocessor"
)

func ExampleNewFactory() {
	factory := keepprocessor.NewFactory()
	config := factory.CreateDefaultConfig().(*keepprocessor.Config)
	config.SampleRatio = 0

	ctx, next := context.Background(), new(consumertest.TracesSink)
	p, err := factory.CreateTraces(ctx, processortest.NewNopSettings(factory.Type()), config, next)
	if err != nil {
		log.Fatal(err)
	}

	// Of two requests, one fails.
	td := ptrace.NewTraces()
	spans := td.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	spans.AppendEmpty().SetTraceID(pcommon.TraceID{1})
	failed := spans.AppendEmpty()
	failed.SetTraceID(pcommon.TraceID{2})
	failed.Status().SetCode(ptrace.StatusCodeError)

	err = errors.Join(p.Start(ctx, componenttest.NewNopHost()), p.ConsumeTraces(ctx, td), p.Shutdown(ctx))
	if err != nil {
		log.Fatal(err)
	}
	kept := next.AllTraces()[0].ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0)
	fmt.Println(next.SpanCount(), kept.Attributes().AsRaw())
	// Output: 1 map[spanmark.kept:true spanmark.kept.reason:error]
}
