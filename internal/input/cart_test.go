package input_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/spanmark/spanmark/internal/input"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
)

// This file has one small trace in each JSON format of spans, a record a span.

const cartTrace = "0000000000000000000000000000cafe"

// cartSpans is the trace as [describeSpans] gives it.
var cartSpans = []string{
	"shop GET /cart cafe 00000000000000a1 under  0-100000us Unset",
	"shop SELECT cart cafe 00000000000000b2 under 00000000000000a1 10000-70000us Error",
}

var (
	otlpCart = []string{
		otlpRecord(`"spanId":"00000000000000b2","parentSpanId":"00000000000000a1","name":"SELECT cart",` +
			`"startTimeUnixNano":"1700000000010000000","endTimeUnixNano":"1700000000070000000","status":{"code":2}`),
		otlpRecord(`"spanId":"00000000000000a1","name":"GET /cart",` +
			`"startTimeUnixNano":"1700000000000000000","endTimeUnixNano":"1700000000100000000"`),
	}
	goCart = []string{
		goRecord("SELECT cart", "b2", "a1", "010", "070", "Error"),
		goRecord("GET /cart", "a1", "00", "000", "100", "Unset"),
	}
	jaegerCart = []string{
		jaegerRecord(`"spanID":"b2","operationName":"SELECT cart","startTime":1700000000010000,"duration":60000,` +
			`"references":[{"refType":"CHILD_OF","traceID":"cafe","spanID":"a1"}],` +
			`"tags":[{"key":"error","type":"bool","value":true}]`),
		jaegerRecord(`"spanID":"a1","operationName":"GET /cart","startTime":1700000000000000,"duration":100000`),
	}
	pythonCart = []string{
		pythonRecord("SELECT cart", "b2", `"0x00000000000000a1"`, "010", "070", "ERROR"),
		pythonRecord("GET /cart", "a1", "null", "000", "100", "UNSET"),
	}
	carts = map[string][]string{
		"otlp-json": otlpCart, "stdouttrace": goCart, "jaeger": jaegerCart, "python": pythonCart,
	}
)

func otlpRecord(span string) string {
	return `{"resourceSpans":[{"resource":{"attributes":[{"key":"service.name","value":{"stringValue":"shop"}}]},` +
		`"scopeSpans":[{"spans":[{"traceId":"` + cartTrace + `",` + span + `}]}]}]}`
}

func jaegerRecord(span string) string {
	return `{"data":[{"traceID":"cafe","spans":[{"traceID":"cafe",` + span + `,"processID":"p1"}],` +
		`"processes":{"p1":{"serviceName":"shop"}}}]}`
}

func goRecord(name, id, parent, start, end, status string) string {
	context := func(id string) string {
		return `{"TraceID":"` + cartTrace + `","SpanID":"00000000000000` + id + `","TraceFlags":"01"}`
	}
	return `{"Name":"` + name + `","SpanContext":` + context(id) + `,"Parent":` + context(parent) + `,"SpanKind":1,` +
		`"StartTime":"2023-11-14T22:13:20.` + start + `Z","EndTime":"2023-11-14T22:13:20.` + end + `Z",` +
		`"Attributes":[{"Key":"ids","Value":{"Type":"INT64SLICE","Value":[1,2]}}],"Status":{"Code":"` + status + `"},` +
		`"Resource":[{"Key":"service.name","Value":{"Type":"STRING","Value":"shop"}}],` +
		`"InstrumentationScope":{"Name":"demo"}}`
}

func pythonRecord(name, id, parent, start, end, status string) string {
	return `{"name":"` + name + `","context":{"trace_id":"0x` + cartTrace + `","span_id":"0x00000000000000` + id +
		`","trace_state":"[]"},"kind":"SpanKind.SERVER","parent_id":` + parent + `,` +
		`"start_time":"2023-11-14T22:13:20.` + start + `Z","end_time":"2023-11-14T22:13:20.` + end + `Z",` +
		`"status":{"status_code":"` + status + `"},"attributes":{"ids":[1,2]},"events":[],"links":[],` +
		`"resource":{"attributes":{"service.name":"shop"},"schema_url":""}}`
}

func pretty(record string) string {
	var b bytes.Buffer
	if err := json.Indent(&b, []byte(record), "", "\t"); err != nil {
		panic(err)
	}
	return b.String()
}

// describeSpans returns a sorted line for each span.
func describeSpans(spans []spantest.Span) []string {
	const zero = 1700000000_000000000
	var lines []string
	for _, s := range spans {
		lines = append(lines, fmt.Sprintf("%s %s %s %s under %s %d-%dus %s",
			s.Service(), s.Name(), strings.TrimLeft(s.TraceID().String(), "0"), s.SpanID(), s.ParentSpanID(),
			(s.StartTimestamp()-zero)/1000, (s.EndTimestamp()-zero)/1000, s.Status().Code()))
	}
	slices.Sort(lines)
	return lines
}

// readText reads text from standard input, as the format that from names, if any.
func readText(t *testing.T, text, from string) ([]spantest.Span, input.Summary, error) {
	opt := options()
	opt.Stdin, opt.From = strings.NewReader(text), from
	batches, sum, err := readNamed(t.Context(), opt, "-")
	return spantest.Spans(batches...), sum, err
}

func messages(sum input.Summary) string {
	var all []string
	for _, w := range sum.Warnings {
		all = append(all, w.Message)
	}
	return strings.Join(all, "|")
}

// wantCart checks that text gives the trace without damage, and with just these notes.
func wantCart(t *testing.T, text, notes string) ([]spantest.Span, input.Summary) {
	t.Helper()
	spans, sum, err := readText(t, text, "")
	got := describeSpans(spans)
	if err != nil || sum.Damaged || !slices.Equal(got, cartSpans) || messages(sum) != notes {
		t.Fatalf("got %q, %v and %q; want the cart and %q, from\n%.1500s", got, err, sum.Warnings, notes, text)
	}
	return spans, sum
}
