package tracegen

import (
	"fmt"
	"strconv"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// Table returns the spans that a text lists, one a line. It panics at a mistake.
//
//	ID PARENT SERVICE[@HOST] KIND START END NAME [| EXTRA]...
//
// A parent of 0 is none, a kind of - is none, and times are milliseconds after [Epoch].
// A line "trace N" begins the trace whose id starts with the byte N; the first is 1.
// The extras are:
//
//	failed [MESSAGE]
//	KEY=VALUE                    an attribute: a whole number, true, or else text
//	resource KEY=VALUE
//	link TRACE SPAN [KEY=VALUE]
//	at TIME NAME[; KEY=VALUE]... an event
func Table(text string) ptrace.Traces {
	td := ptrace.NewTraces()
	trace := TraceID(1)
	for line := range strings.Lines(text) {
		parts := strings.Split(line, " | ")
		words := strings.Fields(parts[0])
		if len(words) == 0 {
			continue
		}
		if words[0] == "trace" {
			trace = TraceID(byte(number(words[1])))
			continue
		}
		rs := td.ResourceSpans().AppendEmpty()
		service, host, hasHost := strings.Cut(words[2], "@")
		rs.Resource().Attributes().PutStr("service.name", service)
		if hasHost {
			rs.Resource().Attributes().PutStr("host.name", host)
		}
		s := rs.ScopeSpans().AppendEmpty().Spans().AppendEmpty()
		s.SetTraceID(trace)
		s.SetSpanID(spanID(uint64(number(words[0]))))
		s.SetParentSpanID(spanID(uint64(number(words[1]))))
		s.SetKind(kindNamed(words[3]))
		s.SetStartTimestamp(moment(words[4]))
		s.SetEndTimestamp(moment(words[5]))
		s.SetName(strings.Join(words[6:], " "))
		for _, extra := range parts[1:] {
			addExtra(rs.Resource(), s, strings.TrimSpace(extra))
		}
	}
	return td
}

// TraceID returns the id of a trace of a [Table].
func TraceID(n byte) pcommon.TraceID { return pcommon.TraceID{0: n, 15: 1} }

func addExtra(resource pcommon.Resource, s ptrace.Span, extra string) {
	switch word, rest, _ := strings.Cut(extra, " "); word {
	case "failed":
		s.Status().SetCode(ptrace.StatusCodeError)
		s.Status().SetMessage(rest)
	case "resource":
		put(resource.Attributes(), rest)
	case "link":
		words := strings.Fields(rest)
		link := s.Links().AppendEmpty()
		link.SetTraceID(TraceID(byte(number(words[0]))))
		link.SetSpanID(spanID(uint64(number(words[1]))))
		for _, attribute := range words[2:] {
			put(link.Attributes(), attribute)
		}
	case "at":
		parts := strings.Split(rest, "; ")
		at, name, _ := strings.Cut(parts[0], " ")
		event := s.Events().AppendEmpty()
		event.SetTimestamp(moment(at))
		event.SetName(name)
		for _, attribute := range parts[1:] {
			put(event.Attributes(), attribute)
		}
	default:
		put(s.Attributes(), extra)
	}
}

// put takes \n and \t in a value for a line break and a tab.
func put(attributes pcommon.Map, attribute string) {
	key, value, _ := strings.Cut(attribute, "=")
	if n, err := strconv.ParseInt(value, 10, 64); err == nil {
		attributes.PutInt(key, n)
	} else if value == "true" {
		attributes.PutBool(key, true)
	} else {
		attributes.PutStr(key, strings.NewReplacer(`\n`, "\n", `\t`, "\t").Replace(value))
	}
}

func kindNamed(name string) ptrace.SpanKind {
	for kind := ptrace.SpanKindInternal; kind <= ptrace.SpanKindConsumer; kind++ {
		if strings.EqualFold(kind.String(), name) {
			return kind
		}
	}
	if name != "-" {
		panic(fmt.Sprintf("%q is no kind of span", name))
	}
	return ptrace.SpanKindUnspecified
}

func number(text string) float64 {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil {
		panic(err)
	}
	return n
}

func moment(millis string) pcommon.Timestamp {
	return pcommon.Timestamp(Epoch + int64(number(millis)*1e6))
}
