package bridge_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
)

func TestEnvironmentActsAsOnTheSDK(t *testing.T) {
	t.Setenv("OTEL_SPAN_EVENT_COUNT_LIMIT", "1")
	for _, c := range []struct {
		sampler, arg string
		spans        int
	}{
		{"", "", 20},
		{"always_on", "", 40},
		{"always_off", "", 0},
		{" ParentBased_Always_Off ", "", 0},
		{"parentbased_always_on", "", 20},
		{"traceidratio", "0.5", 11 + 20},
		{"parentbased_traceidratio", "0.5", 11},
		{"traceidratio", "7", 40},
		{"traceidratio", "", 40},
		{"xray", "", 20},
	} {
		t.Setenv("OTEL_TRACES_SAMPLER", c.sampler)
		t.Setenv("OTEL_TRACES_SAMPLER_ARG", c.arg)
		recordertest.SameAsSDK(t, c.spans, func(provider trace.TracerProvider) {
			for range 20 {
				for _, parent := range []trace.SpanContext{{}, unsampledRemote} {
					_, span := provider.Tracer("test").Start(trace.ContextWithSpanContext(t.Context(), parent), "span")
					span.AddEvent("first")
					span.AddEvent("second")
					span.End()
				}
			}
		})
	}
}

func TestOnlyASettingThatIsNotValidIsReported(t *testing.T) {
	t.Setenv("OTEL_TRACES_SAMPLER", "traceidratio")
	for name, values := range map[string]struct{ good, bad []string }{
		"OTEL_TRACES_SAMPLER":                    {[]string{"ALWAYS_ON"}, []string{"jaeger_remote", "parentbased_"}},
		"OTEL_TRACES_SAMPLER_ARG":                {[]string{"0", "1"}, []string{"NaN", "-0.1", "Inf", "half"}},
		"OTEL_BSP_SCHEDULE_DELAY":                {[]string{"0", "5000"}, []string{"-1", "5s"}},
		"OTEL_BSP_EXPORT_TIMEOUT":                {[]string{"0", "99999999999"}, []string{"-1", "-99999999999", "1.5"}},
		"OTEL_BSP_MAX_EXPORT_BATCH_SIZE":         {[]string{"1"}, []string{"0"}},
		"OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT":      {[]string{"0", "-1"}, []string{"4k"}},
		"OTEL_ATTRIBUTE_COUNT_LIMIT":             {nil, []string{"x"}},
		"OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT": {nil, []string{"x"}},
		"OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT":        {nil, []string{"x"}},
		"OTEL_SPAN_EVENT_COUNT_LIMIT":            {nil, []string{"x"}},
		"OTEL_SPAN_LINK_COUNT_LIMIT":             {nil, []string{"x"}},
		"OTEL_EVENT_ATTRIBUTE_COUNT_LIMIT":       {nil, []string{"x"}},
		"OTEL_LINK_ATTRIBUTE_COUNT_LIMIT":        {nil, []string{"x"}},
	} {
		t.Run(name, func(t *testing.T) {
			reported := func(value string) bool {
				t.Setenv(name, value)
				newRecorder(t, bridge.WithOTLP(new(recordertest.Backend)))
				return strings.Contains(handled.Take(), name+" ")
			}
			for _, value := range append(values.good, "") {
				equal(t, "reported "+value, reported(value), false)
			}
			for _, value := range values.bad {
				equal(t, "reported "+value, reported(value), true)
			}
		})
	}
}

func TestALimitThatIsNotValidYieldsToTheGeneralOne(t *testing.T) {
	t.Setenv("OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT", "3")
	for specific, want := range map[string]string{"": "abc", "x": "abc", "2": "ab", "-1": "abcdef"} {
		t.Setenv("OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT", specific)
		rec := newRecorder(t)
		text := trace.WithAttributes(attribute.String("text", "abcdef"))
		rec.TracerProvider().Tracer("test").Start(t.Context(), "span", text)
		equal(t, "with "+specific, one(t, snapshot(t, rec), "span").Attr("text"), want)
	}
}

func TestOptionsOverrideTheBatchersSettings(t *testing.T) {
	t.Setenv("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "5")
	t.Setenv("OTEL_BSP_EXPORT_TIMEOUT", "0")
	for requests, option := range map[int]bridge.Option{2: nil, 4: bridge.WithMaxExportBatchSize(3)} {
		var b recordertest.Backend
		rec := newRecorder(t, bridge.WithOTLP(&b), bridge.WithExportInterval(time.Hour), option)
		produce(t, rec, 1, 10)
		must(t, rec.Shutdown(t.Context()))
		equal(t, "requests", b.Requests(), requests)
	}

	var calls atomic.Int64
	slowAtFirst := recordertest.Backend{Before: func(ctx context.Context) error {
		if calls.Add(1) > 1 {
			return nil
		}
		<-ctx.Done()
		return ctx.Err()
	}}
	rec := newRecorder(t, bridge.WithOTLP(&slowAtFirst), bridge.WithExportTimeout(time.Millisecond))
	produce(t, rec, 1, 1)
	must(t, rec.ForceFlush(t.Context()))
	equal(t, "calls, of which the first timed out", calls.Load(), 2)
	equal(t, "spans", rec.Stats().Spans, bridge.Counts{Recorded: 1, Exported: 1})
}
