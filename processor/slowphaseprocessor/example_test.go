package slowphaseprocessor_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor/processortest"

	"github.com/spanmark/spanmark/processor/slowphaseprocessor"
)

func ExampleNewFactory() {
	factory := slowphaseprocessor.NewFactory()
	config := factory.CreateDefaultConfig().(*slowphaseprocessor.Config)
	config.Budgets = []slowphaseprocessor.BudgetConfig{{Name: "GET *", Duration: 100 * time.Millisecond}}

	ctx, next := context.Background(), new(consumertest.TracesSink)
	p, err := factory.CreateTraces(ctx, processortest.NewNopSettings(factory.Type()), config, next)
	if err != nil {
		log.Fatal(err)
	}

	td := ptrace.NewTraces()
	spans := td.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	request, query := spans.AppendEmpty(), spans.AppendEmpty()
	request.SetName("GET /cart")
	request.SetSpanID(pcommon.SpanID{1})
	request.SetEndTimestamp(pcommon.Timestamp(150 * time.Millisecond))
	query.SetName("query")
	query.SetParentSpanID(request.SpanID())
	query.SetEndTimestamp(pcommon.Timestamp(120 * time.Millisecond))

	// Shutdown releases the trace at once.
	if err := errors.Join(p.ConsumeTraces(ctx, td), p.Shutdown(ctx)); err != nil {
		log.Fatal(err)
	}
	fmt.Println(next.AllTraces()[0].ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0).Attributes().AsRaw())
	// Output: map[spanmark.slow_phase:query spanmark.slow_phase.duration:0.12]
}
