package input

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/jsonstream"
)

// A printout is spans in a form that is not read, such as one that is made for people.
type printout struct {
	// mark, if set, is a text that it has beside each sign. It spares most lines the search for those.
	mark string
	// signs are texts of which it has at least one.
	signs []string
	// follows, if set, are texts of which the line before the sign has one. Lines without the mark do not count.
	follows []string
	// object, in place of signs, has patterns that all match one JSON object. Those of a span's own id and
	// time tell it from a line of a log that only names its trace.
	object []*regexp.Regexp
	// fileKeys, if set, tell it at the start of a file of JSON, where less evidence will do than in a log.
	// The file has all the keys of one list.
	fileKeys     [][]string
	what, advice string
	// vague says that the remains of a broken record have the signs too.
	vague bool
}

// These are patterns for members of JSON.
const (
	ownID              = `"id"\s*:\s*"[0-9a-f]{16}"`
	duration           = `"duration"\s*:\s*\d`
	inMicroseconds     = `"timestamp"\s*:\s*\d{16}\b`
	startInNanoseconds = `"start"\s*:\s*\d{19}\b`
	zipkinEndpoint     = `"(localEndpoint|remoteEndpoint|binaryAnnotations)"\s*:\s*[{[]`
	zipkinTimes        = inMicroseconds + `(?s:.*)` + duration + "|" + duration + `(?s:.*)` + inMicroseconds
)

func patterns(expressions ...string) (compiled []*regexp.Regexp) {
	for _, expression := range expressions {
		compiled = append(compiled, regexp.MustCompile(expression))
	}
	return compiled
}

// printouts has the better explanations first.
var printouts = []printout{
	{
		signs: []string{"parentSpanContext: ", "traceState: undefined", "parentId: undefined"},
		what:  "JavaScript's ConsoleSpanExporter", advice: "use @opentelemetry/exporter-trace-otlp-http",
	},
	{
		signs: []string{"Activity.TraceId:", "Activity.Id:"},
		what:  ".NET's console exporter", advice: "use AddOtlpExporter",
	},
	{
		signs: []string{"OpenTelemetry::SDK::Trace::SpanData"},
		what:  "Ruby's ConsoleSpanExporter", advice: "use the OTLP exporter, from the gem opentelemetry-exporter-otlp",
	},
	{
		signs: []string{"\tParentSpanId", `\tParentSpanId`},
		what:  "Rust's stdout exporter", advice: "use the crate opentelemetry-otlp",
	},
	{signs: []string{"ResourceSpans #"}, what: "the Collector's debug exporter", advice: "use its file exporter"},
	{
		signs: []string{"LoggingSpanExporter - '", " [tracer: "},
		what:  "Java's console exporter", advice: "use its logging-otlp exporter",
	},
	{
		mark: `"traceId"`, object: patterns(ownID, zipkinEndpoint+"|"+zipkinTimes),
		fileKeys: [][]string{
			{"traceId", "id", "localEndpoint"}, {"traceId", "id", "timestamp"},
			{"traceId", "id", "annotations"}, {"traceId", "id", "binaryAnnotations"},
		},
		what: "a Zipkin reporter", advice: "a Collector's zipkin receiver turns them into OTLP",
	},
	{
		mark: `"trace_id"`, object: patterns(ownID, `"trace_id"\s*:\s*"1-[0-9a-f]{8}-`, `"start_time"\s*:\s*\d`),
		fileKeys: [][]string{{"Segments", "Document"}, {"trace_id", "subsegments"}},
		what:     "an AWS X-Ray SDK",
		advice:   "use an OTLP exporter, or a Collector's awsxray receiver for the segments",
	},
	{
		mark:   `"trace_id"`,
		object: patterns(`"span_id"\s*:`, `"resource"\s*:\s*"`, startInNanoseconds, duration, `"(traces|parent_id)"`),
		what:   "a Datadog tracer", advice: "a Collector's datadog receiver turns its spans into OTLP",
	},
	{
		mark: `"trace_state"`, object: patterns(`"parent_span_id"\s*:`, startInNanoseconds),
		what: "PHP's console exporter", advice: "set OTEL_TRACES_EXPORTER to otlp",
	},
	{
		mark: "\x00", signs: spanMembers(inUTF16),
		what: "a program that writes UTF-16 without a byte-order mark", advice: "save all of the text as UTF-8",
	},
	{
		mark: `"=>`, signs: spanMembers(func(name string) string { return `"` + name + `"=>` }),
		what: "Fluent Bit or Ruby, with => in place of JSON's colons", advice: "in Fluent Bit, set format json_lines",
	},
	{
		mark:    `":`,
		signs:   []string{`"startTimeUnixNano`, `"StartTime`, `"start_time`, `"startTime`},
		follows: []string{`"endTimeUnixNano`, `"EndTime`, `"end_time`, `"duration`},
		what:    "a pretty printer, with the newest line first",
		advice:  "put the oldest line first, as logcli --forward and tac do",
	},
	{
		mark: `":`, signs: spanMembers(func(name string) string { return `"` + name }), vague: true,
		what:   "a JSON exporter, in lines that do not join into records",
		advice: "keep each record's start, remove any prefix or suffix that varies, or print each record on one line",
	},
}

// printoutOfFile returns the printout that a file of JSON is, by its start, or nil.
func printoutOfFile(head []byte) *printout {
	lacks := func(key string) bool { return !jsonstream.HasKey(head, key) }
	hasAll := func(keys []string) bool { return !slices.ContainsFunc(keys, lacks) }
	for i := range printouts {
		if slices.ContainsFunc(printouts[i].fileKeys, hasAll) {
			return &printouts[i]
		}
	}
	return nil
}

// spanMembers spells, for each JSON format, the name of a member that its spans have and little else does.
func spanMembers(spell func(name string) string) []string {
	return []string{spell("startTimeUnixNano"), spell("SpanContext"), spell("processID"), spell("trace_state")}
}

// inUTF16 returns a text of ASCII as it is found in UTF-16 of either byte order.
func inUTF16(text string) string { return strings.Join(strings.Split(text, ""), "\x00") }

// A printoutSearch finds the printouts in the other output of one input.
type printoutSearch struct {
	// seen has indexes into printouts.
	seen   []int
	warned []*printout
	// expected says that the last line had what a printout's sign follows.
	expected bool
}

func (s *printoutSearch) see(text []byte) {
	const shortestSign = len(`"EndTime":`)
	for line := range bytes.Lines(text) {
		if len(line) >= shortestSign {
			s.seeLine(line)
		}
	}
}

func (s *printoutSearch) seeLine(line []byte) {
	has := func(sign string) bool { return bytes.Contains(line, []byte(sign)) }
	for i := range printouts {
		p := &printouts[i]
		if p.object != nil || !has(p.mark) || slices.Contains(s.seen, i) {
			continue
		}
		found := slices.ContainsFunc(p.signs, has)
		if p.follows != nil {
			found, s.expected = found && s.expected, !found && slices.ContainsFunc(p.follows, has)
		}
		if found {
			s.seen = append(s.seen, i)
		}
	}
}

// seeValue takes a JSON object that is no record. It may be a span, or wrap a line of a printout for people.
func (s *printoutSearch) seeValue(text []byte) {
	has := func(sign string) bool { return bytes.Contains(text, []byte(sign)) }
	for i := range printouts {
		p := &printouts[i]
		if slices.Contains(s.seen, i) {
			continue
		}
		if p.mark == "" && slices.ContainsFunc(p.signs, has) || p.object != nil && p.isObject(text) {
			s.seen = append(s.seen, i)
		}
	}
}

func (p *printout) isObject(text []byte) bool {
	// A span shows what it is well within this, from the mark on either side. Patterns are slow on more.
	const reach = 16 << 10
	at := bytes.Index(text, []byte(p.mark))
	if at < 0 {
		return false
	}
	near := text[max(at-reach, 0):min(at+reach, len(text))]
	return !slices.ContainsFunc(p.object, func(pattern *regexp.Regexp) bool { return !pattern.Match(near) })
}

// found returns the printouts so far, the best explanation first.
func (s *printoutSearch) found() (found []*printout) {
	sawSpans := slices.ContainsFunc(s.seen, func(i int) bool { return printouts[i].vague })
	for _, i := range slices.Sorted(slices.Values(s.seen)) {
		// The order of two times says nothing unless they are those of spans.
		if printouts[i].follows == nil || sawSpans {
			found = append(found, &printouts[i])
		}
	}
	return found
}

// warn tells of each printout once, and of a vague one only if there is no other.
// Spans that are not read are damage.
func (s *printoutSearch) warn(sink format.Sink, vagueToo bool) {
	for _, p := range s.found() {
		if slices.Contains(s.warned, p) || p.vague && (!vagueToo || len(s.warned) > 0) {
			continue
		}
		s.warned = append(s.warned, p)
		const message = "the other output has spans of %s, which are not read; %s"
		sink.Warn(format.Missing(fmt.Sprintf(message, p.what, p.advice)))
	}
}
