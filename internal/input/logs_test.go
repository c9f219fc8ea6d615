package input_test

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/input"
)

// A transport makes of the nth line that a program printed what a user finds in a file.
type transport func(n int, line string) string

func stamp(n int) string { return fmt.Sprintf("2023-11-14T22:13:%02d.%dZ", n%60, 7+n*n*13) }

func quote(s string) string { return string(must(json.Marshal(s))) }

func prefixed(prefix string) transport {
	return func(_ int, line string) string { return prefix + line }
}

func dockerLine(n int, text string) string {
	return `{"log":` + quote(text) + `,"stream":"stdout","time":"` + stamp(n) + `"}`
}

func criLine(n int, line string) string { return stamp(n) + " stdout F " + line }

func csvRow(delimiter rune, fields ...string) string {
	var b strings.Builder
	w := csv.NewWriter(&b)
	w.Comma = delimiter
	if err := w.WriteAll([][]string{fields}); err != nil {
		panic(err)
	}
	return strings.TrimSuffix(b.String(), "\n")
}

// inPieces splits a line of JSON as a container runtime splits a long one.
func inPieces(piece, last transport) transport {
	return func(n int, line string) string {
		const size = 7
		var lines string
		for ; len(line) > size && strings.ContainsAny(line, `{"`); line = line[size:] {
			lines += piece(n, line[:size]) + "\n"
		}
		return lines + last(n, line)
	}
}

var transports = map[string]transport{
	"plain":              prefixed(""),
	"CRLF":               func(_ int, line string) string { return line + "\r" },
	"Compose":            prefixed("shop-1  | "),
	"Compose in colour":  prefixed("\x1b[36mshop-1  | \x1b[0m"),
	"kubectl --prefix":   prefixed("[pod/shop-7d9f8-x2x9z/shop] "),
	"grep":               prefixed("shop.log:"),
	"prefix with quotes": prefixed(`app="shop" {worker} `),
	"kubectl timestamps": func(n int, line string) string { return stamp(n) + " " + line },
	"cat -n":             func(n int, line string) string { return fmt.Sprintf("%6d\t%s", n+1, line) },
	"dmesg":              func(n int, line string) string { return fmt.Sprintf("[%9.3f] %s", float64(n)*1.7, line) },
	"syslog": func(n int, line string) string {
		return fmt.Sprintf("Nov 14 22:13:%02d host shop[81]: %s", n%60, strings.ReplaceAll(line, "\t", "#011"))
	},
	"CRI":       criLine,
	"json-file": func(n int, line string) string { return dockerLine(n, line+"\n") },
	"JSON logger": func(n int, line string) string {
		return fmt.Sprintf(`{"level":"info","insertId":"x%d","jsonPayload":{"anyName":%s}}`, n, quote(line))
	},
	"JSON logger in CRI in Compose": func(n int, line string) string {
		return "node-1 | " + criLine(n, `{"msg":`+quote(line)+`}`)
	},
	"JSON logger in json-file": func(n int, line string) string { return dockerLine(n, `{"msg":`+quote(line)+"}\n") },
	"suffix": func(n int, line string) string {
		return fmt.Sprintf("shop | %s [request=a%x]", line, n*77)
	},
	"word as suffix": func(_ int, line string) string { return line + " shop" },
	"logfmt": func(n int, line string) string {
		if strings.ContainsAny(line, " \t\"=") {
			line = quote(line)
		}
		return fmt.Sprintf("time=%s level=info msg=%s took=%d", stamp(n), line, n)
	},
	"logfmt, always quoted": func(_ int, line string) string { return "level=info msg=" + quote(line+"\n") },
	"CSV":                   func(n int, line string) string { return csvRow(',', stamp(n), line, "shop, east") },
	"TSV":                   func(n int, line string) string { return csvRow('\t', stamp(n), line, "shop") },
	"CSV, last column":      func(n int, line string) string { return csvRow(';', stamp(n), "shop", line) },
	"CSV, always quoted": func(n int, line string) string {
		return `"` + stamp(n) + `","` + strings.ReplaceAll(line, `"`, `""`) + `","shop"`
	},
	"Fluent Bit": func(n int, line string) string {
		return fmt.Sprintf(`[%d] tail.0: [[1700000000.%09d, {}], {"log"=>"%s", "stream"=>"stdout"}]`, n, n, line)
	},
	"logcli --forward":  func(n int, line string) string { return stamp(n) + ` {app="shop", pod="a"} ` + line },
	"logcli, no labels": func(n int, line string) string { return stamp(n) + ` {} ` + line },
	"logcli -o jsonl": func(n int, line string) string {
		return `{"labels":{"app":"shop"},"line":` + quote(line) + `,"timestamp":"` + stamp(n) + `"}`
	},
	"CRI in pieces":       inPieces(func(n int, s string) string { return stamp(n) + " stdout P " + s }, criLine),
	"json-file in pieces": inPieces(dockerLine, func(n int, s string) string { return dockerLine(n, s+"\n") }),
}

func carry(through transport, lines ...string) string {
	var b strings.Builder
	for n, line := range strings.Split(strings.Join(lines, "\n"), "\n") {
		b.WriteString(through(n, line) + "\n")
	}
	return b.String()
}

// eachLayout runs test for each format, on one line and pretty, through each transport.
func eachLayout(t *testing.T, test func(t *testing.T, format string, through transport, records []string)) {
	for name, through := range transports {
		for format, records := range carts {
			t.Run(name+"/"+format, func(t *testing.T) {
				test(t, format, through, records)
				test(t, format, through, []string{pretty(records[0]), pretty(records[1])})
			})
		}
	}
}

func TestSpansAreFoundInAnyLog(t *testing.T) {
	eachLayout(t, func(t *testing.T, format string, through transport, records []string) {
		log := carry(through, "listening", "[GIN] 200", "INFO exporter - "+records[0], "ready", records[1])
		if _, sum := wantCart(t, log, "skipped 3 lines of other output"); sum.Format.Name != format {
			t.Errorf("the format is %s", sum.Format.Name)
		}
		wantCart(t, carry(through, records...), "")
		wantCart(t, carry(through, "loading... "+records[0]+" and "+records[1]+" done"), "")
		wantCart(t, carry(through, "["+records[0]+", "+records[1]+"]"), "")
	})
}

func TestACutOrBrokenRecordInALogIsDamage(t *testing.T) {
	eachLayout(t, func(t *testing.T, _ string, through transport, records []string) {
		bad, good := records[0], records[1]
		middle := len(bad) / 2
		for name, lines := range map[string][]string{
			"cut":             {bad[:middle], "restarting", good},
			"cut at the end":  {good, bad[:middle]},
			"cut early":       {good, bad[:strings.Index(bad, ":")+1], "restarting"},
			"cut and run on":  {bad[:strings.Index(bad, "SELECT")+2] + good},
			"start lost":      {bad[middle:], good},
			"broken":          {"starting", strings.Replace(bad, `"SELECT cart"`, `oops`, 1), good},
			"glued to output": {"starting", strings.Replace(bad, `cart",`, "cart\",\nnoise \"x\": 1,", 1), good},
		} {
			log := carry(through, lines...)
			spans, sum, err := readText(t, log, "")
			if got := describeSpans(spans); err != nil || !sum.Damaged || !slices.Contains(got, cartSpans[0]) {
				t.Errorf("%s: got %q, %v and %q from\n%.600s", name, got, err, sum.Warnings, log)
			}
		}
	})
}

func TestOtherOutputMayInterruptAPrettyRecord(t *testing.T) {
	for _, name := range []string{"plain", "Compose", "kubectl timestamps", "json-file", "logfmt", "CSV", "suffix"} {
		for _, records := range carts {
			lines := strings.Split(pretty(records[0]), "\n")
			for at := 1; at < len(lines); at++ {
				for _, other := range []string{"2023/11/14 cache miss", `{"level":"warn"}`} {
					interrupted := slices.Concat(lines[:at], []string{other}, lines[at:], records[1:])
					wantCart(t, carry(transports[name], interrupted...), "skipped 1 line of other output")
				}
			}
		}
	}
}

func TestTheLinesOfSeveralWritersMayInterleave(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	shipped := func(pod string) transport {
		return func(_ int, line string) string {
			return `{"log":` + quote(line+"\n") + `,"kubernetes":{"pod_name":"` + pod + `"}}`
		}
	}
	withLogger := func(name string) transport {
		return func(_ int, line string) string {
			if line == "{" {
				return name + "INFO exporter - {"
			}
			return name + line
		}
	}
	timed := func(name string) transport {
		return func(n int, line string) string { return name + " | " + stamp(n) + " " + line }
	}
	for _, writers := range [][2]transport{
		{prefixed("shop-1  | "), prefixed("shop-2  | ")},
		{prefixed("shop-1 "), prefixed("shop-10 ")},
		{prefixed("shop "), prefixed("shop-db ")},
		{withLogger("shop-1 "), withLogger("shop-10 ")},
		{prefixed("[0] "), prefixed("[1] ")},
		{prefixed("0|shop | "), prefixed("1|shop | ")},
		{timed("shop-1"), timed("shop-2")},
		{shipped("a"), shipped("b")},
		{transports["CRI in pieces"], func(n int, line string) string { return stamp(n) + " stderr F " + line }},
	} {
		// Records of one format would mix into valid JSON. Those of two need a reader each.
		for _, records := range [][2]string{{goCart[0], goCart[1]}, {pythonCart[0], otlpCart[1]}} {
			for range 20 {
				var queues [2][]string
				for i, through := range writers {
					queues[i] = slices.Collect(strings.Lines(carry(through, "up", pretty(records[i]))))
				}
				var log strings.Builder
				for len(queues[0])+len(queues[1]) > 0 {
					if q := &queues[random.IntN(2)]; len(*q) > 0 {
						log.WriteString((*q)[0])
						*q = (*q)[1:]
					}
				}
				wantCart(t, log.String(), "skipped 2 lines of other output")
			}
		}
	}
}

func TestARecordMayBeWrappedWhole(t *testing.T) {
	for _, wrap := range []func(string) string{
		func(r string) string { return `{"level":"info","span":` + r + `,"took":3}` },
		func(r string) string { return `{"message":` + quote("exported "+pretty(r)) + `}` },
		func(r string) string { return pretty(`{"events":[{"message":` + quote(r) + `}]}`) },
		func(r string) string { return `{"message":"` + r + `"}` },
		func(r string) string { return `level=info msg=` + quote(r) + ` took=3` },
		func(r string) string { return `level=info msg=` + quote(pretty(r)) },
		func(r string) string { return `1700000000,"` + strings.ReplaceAll(r, `"`, `""`) + `",shop` },
		func(r string) string { return csvRow(',', "1700000000", pretty(r), "shop") },
	} {
		for _, records := range carts {
			wantCart(t, wrap(records[0])+"\n"+wrap(records[1]), "")
		}
	}
}

func TestOrdinaryLinesAreCountedOnce(t *testing.T) {
	ordinary := []string{
		`{"level":"info","traceID":"cafe","spanID":"a1","operationName":"GetCart","spans":2}`,
		`{"msg":"exported","resourceSpans":3,"batches":[1],"data":{"a":1}}`,
		`{"name":"shop","context":{"trace_id":"cafe","span_id":"a1"},"msg":"hello"}`,
		`{"traceId":"cafe","id":"1","timestamp":3}`,
		`{"level":"warn","msg":"cut sho`,
		`{"level":"info","body":"{\"cart\":[1,"}`,
		"config: {", "  port: 8080,", "}",
		"func main() {", "[1 2 3] {a b} map[x:{}]", "null pointer", "42", `"quoted"`, "\x00\xff\x1b[",
	}
	for _, records := range carts {
		for at := range len(ordinary) + 1 {
			lines := slices.Concat(ordinary[:at], records[:1], ordinary[at:], records[1:])
			wantCart(t, strings.Join(lines, "\n"), fmt.Sprintf("skipped %d lines of other output", len(ordinary)))
		}
	}
}

func TestSpansAreFoundAfterAnyAmountOfOutput(t *testing.T) {
	const lines = 20_000
	noise := strings.Repeat("starting a component\n"+`{"msg":"started"}`+"\n", lines/2)
	log := noise + goCart[0] + "\n" + noise + "shop | " + goCart[1]
	wantCart(t, log, "skipped 40,000 lines of other output")
	wantCart(t, gzipped(log), "skipped 40,000 lines of other output")
}

func TestDockersTimesInsideALongLineAreRemoved(t *testing.T) {
	const piece, time = 16 << 10, "2023-11-14T22:13:21.000000001Z "
	long := strings.Repeat("x", 3*piece)
	var log string
	for part := range slices.Chunk([]byte(strings.Replace(goCart[0], `"demo"`, quote(long), 1)), piece) {
		log += time + string(part)
	}
	spans, _ := wantCart(t, log+"\n"+time+goCart[1], "")
	if got := spans[0].Scope.Scope().Name(); got != long {
		t.Errorf("the long text has %d bytes, want %d", len(got), len(long))
	}
}

func TestOnlyWhatMayBeARecordIsHeld(t *testing.T) {
	const limit = 64 << 10
	long := strings.Repeat("x", 4*limit)
	for log, refused := range map[string]bool{
		long + goCart[0]:              false,
		`shop | {"a":"` + long + `"}`: true,
		"shop | {\n" + strings.Repeat(`shop | "a": 1,`+"\n", limit):      true,
		strings.Repeat(stamp(1)+" stdout P {and more of it\n", limit/10): true,
	} {
		opt := options()
		opt.MaxRecordBytes, opt.Stdin = limit, io.MultiReader(strings.NewReader(log), strings.NewReader("\n"))
		_, _, err := readNamed(t.Context(), opt, "-")
		if _, isLimit := errors.AsType[*format.LimitError](err); isLimit != refused || !refused && err != nil {
			t.Errorf("%.30q: got %v", log, err)
		}
	}
}

func TestFromSettlesADoubt(t *testing.T) {
	// The first line is how a Firefox profile starts.
	const first = `{"threads":["main"],"meta":{}}`
	log := first + "\n" + strings.Join(goCart, "\n") + "\n" + pythonCart[0]
	spans, sum, err := readText(t, log, "stdouttrace")
	const notes = "skipped 1 line of other output|skipped 1 record of the format python, as --from names another"
	if err != nil || !slices.Equal(describeSpans(spans), cartSpans) || messages(sum) != notes {
		t.Errorf("got %q, %q and %v", describeSpans(spans), sum.Warnings, err)
	}
	_, _, err = readText(t, goCart[0], "jaeger")
	if !errors.Is(err, input.ErrNoSpans) || !strings.Contains(err.Error(), "1 record of the format stdouttrace") {
		t.Errorf("got %v", err)
	}
	for _, name := range input.FormatNames() {
		if _, _, err := readText(t, "hello\n", name); err == nil {
			t.Errorf("as %s, text without spans is no error", name)
		}
	}
}

func FuzzLog(f *testing.F) {
	for _, through := range transports {
		f.Add(carry(through, "up", pretty(jaegerCart[1]), goCart[0]))
	}
	f.Fuzz(func(t *testing.T, log string) {
		if spans, sum, err := readText(t, log, ""); err == nil && len(spans) != sum.Spans {
			t.Errorf("got %d spans, and a count of %d", len(spans), sum.Spans)
		}
	})
}

func TestNoCutInALogPassesUnnoticedOrCostsAnotherRecord(t *testing.T) {
	for _, name := range []string{"plain", "Compose", "json-file"} {
		for _, records := range carts {
			for _, bad := range []string{records[0], pretty(records[0])} {
				for n := 1; n < len(bad); n += 1 + min(n/20, 2) {
					log := carry(transports[name], bad[:n], "restarting", records[1])
					spans, sum, err := readText(t, log, "")
					if got := describeSpans(spans); err != nil || !sum.Damaged || !slices.Contains(got, cartSpans[0]) {
						t.Fatalf("got %q, %v and %q from\n%s", got, err, sum.Warnings, log)
					}
				}
			}
		}
	}
}

func TestALogMayStartWithALineThatResemblesAnotherFormat(t *testing.T) {
	for _, first := range []string{
		`{"level":"info","threads":["main"]}`, `{"msg":"up","meta":{"categories":["a"]}}`, `{"libs":[]}`,
		`{"traces":[],"metrics":[]}`,
	} {
		for _, records := range carts {
			wantCart(t, first+"\n"+strings.Join(records, "\n"), "skipped 1 line of other output")
		}
	}
}

func TestALogThatIsCutEarlyInARecordIsDamage(t *testing.T) {
	eachLayout(t, func(t *testing.T, _ string, through transport, records []string) {
		bad, good := records[0], records[1]
		for n := 1; n <= strings.Index(bad, ":"); n++ {
			if n > 6 && bad[n] != ':' {
				continue // The cuts inside the first name are all alike.
			}
			for _, lines := range [][]string{{good, bad[:n]}, {good, bad[:n], "", "restarting"}, {bad[:n], good}} {
				log := carry(through, lines...)
				spans, sum, err := readText(t, log, "")
				if got := describeSpans(spans); err != nil || !sum.Damaged || !slices.Equal(got, cartSpans[:1]) {
					t.Fatalf("got %q, %v and %q with the cut %q", got, err, sum.Warnings, bad[:n])
				}
			}
		}
	})
}

func TestBracesOfOtherSyntaxesAreNoDamage(t *testing.T) {
	other := []string{"{", "  port: 8080,", "  pool: {", "    size: 1", "  }", "}", "{ port: 8080 }", "if (up) {", "ok"}
	eachLayout(t, func(t *testing.T, _ string, through transport, records []string) {
		log := carry(through, slices.Concat(records[:1], other, records[1:], other)...)
		spans, sum, err := readText(t, log, "")
		if got := describeSpans(spans); err != nil || sum.Damaged || !slices.Equal(got, cartSpans) {
			t.Errorf("got %q, %v and %q", got, err, sum.Warnings)
		}
	})
}

func TestRecordsInAFormThatIsNotReadAreNamedAndAreDamage(t *testing.T) {
	newestFirst := func(through transport) func(string) string {
		return func(record string) string {
			lines := strings.Split(pretty(record), "\n")
			slices.Reverse(lines)
			return carry(through, lines...)
		}
	}
	for _, c := range []struct {
		cause string
		write func(record string) string
	}{
		{"UTF-16", func(r string) string { return strings.Join(strings.Split(pretty(r), ""), "\x00") + "\x00" }},
		{"logcli --forward", newestFirst(transports["logcli --forward"])},
		{"logcli --forward", newestFirst(transports["logcli -o jsonl"])},
		{"json_lines", func(r string) string { return "[0] app: [1.5, " + strings.ReplaceAll(r, `":`, `"=>`) + "]" }},
		{"suffix that varies", func(r string) string {
			return carry(func(n int, line string) string { return line + strings.Repeat(" x", n+1) }, pretty(r))
		}},
	} {
		for name, records := range carts {
			unread := c.write(records[0])
			// Where the suffix is taken for JSON, the message quotes it.
			_, refused, err := readText(t, unread, "")
			if !refused.Damaged {
				t.Errorf("%s, %s: in a folder it would pass --strict", name, c.cause)
			}
			if message := fmt.Sprint(err); !strings.Contains(message, c.cause) && !strings.Contains(message, "'x'") {
				t.Errorf("%s, %s: got %v", name, c.cause, err)
			}
			for _, others := range carts {
				spans, sum, err := readText(t, others[1]+"\n"+unread, "")
				isNamed := strings.Contains(messages(sum), c.cause) || strings.Contains(messages(sum), "broken")
				if err != nil || len(spans) != 1 || !sum.Damaged || !isNamed {
					t.Errorf("%s, %s, after a record: got %q and %v", name, c.cause, messages(sum), err)
				}
			}
		}
	}
}

func TestSpansOfOtherJSONFormatsAmongRecordsAreNamedAndAreDamage(t *testing.T) {
	const trace, id = "4a1f00000000000000000000000000c1", `"00000000000000a1"`
	const zipkinIDs = `{"traceId":"` + trace + `","id":` + id
	for _, c := range []struct{ cause, span string }{
		{"Zipkin", zipkinIDs + `,"name":"get","localEndpoint":{"serviceName":"shop"}}`},
		{"Zipkin", `[` + zipkinIDs + `,"name":"get","timestamp":1700000000000000,"duration":5}]`},
		{"X-Ray", `{"id":` + id + `,"trace_id":"1-4a1f0000-0000000000000000000000c1","start_time":1.7e9}`},
		{"Datadog", `{"traces":[[{"trace_id":"c1","span_id":"a1","resource":"GET /",` +
			`"start":1700000000000000000,"duration":5}]]}`},
		{"PHP", `{"context":{"trace_id":"` + trace + `","span_id":` + id + `,"trace_state":null},` +
			`"parent_span_id":"","kind":"KIND_INTERNAL","start":1700000000000000000}`},
	} {
		for name, through := range transports {
			for _, span := range []string{c.span, pretty(c.span)} {
				for _, lines := range [][]string{{goCart[0], span}, {span, goCart[0]}} {
					spans, sum, err := readText(t, carry(through, lines...), "")
					if err != nil || len(spans) != 1 || !sum.Damaged || !strings.Contains(messages(sum), c.cause) {
						t.Fatalf("%s in %s: got %q and %v", span, name, messages(sum), err)
					}
				}
			}
		}
	}
}

func TestSpansThatArePrintedForPeopleAreNamedInAnyLog(t *testing.T) {
	for cause, line := range map[string]string{
		"Rust":       "\tParentSpanId: 00000000000000a1",
		".NET":       "Activity.TraceId: 4a1f00000000000000000000000000c1",
		"JavaScript": "  parentSpanContext: undefined,",
		"debug":      "ResourceSpans #0",
	} {
		for _, name := range []string{"plain", "Compose", "CRI", "json-file", "JSON logger", "logfmt", "CSV"} {
			spans, sum, err := readText(t, carry(transports[name], goCart[0], line), "")
			if err != nil || len(spans) != 1 || !sum.Damaged || !strings.Contains(messages(sum), cause) {
				t.Errorf("%s in %s: got %q and %v", cause, name, messages(sum), err)
			}
		}
	}
}

func TestALineThatOnlyNamesItsTraceIsNoDamage(t *testing.T) {
	const trace = `"4a1f00000000000000000000000000c1"`
	for _, line := range []string{
		`{"timestamp":"2023-11-14T22:13:20Z","traceId":` + trace + `,"id":"00000000000000a1","message":"paid"}`,
		`{"timestamp":1700000000000000,"traceId":` + trace + `,"spanId":"00000000000000a1","id":7}`,
		`{"start_time":"2023-11-14T22:13:20Z","duration":5,"trace_id":` + trace + `,"span_id":"00000000000000a1"}`,
		`{"trace_id":` + trace + `,"span_id":"a1","resource":"/orders","start":1700000000000000000,"duration":5}`,
		`{"timestamp":1700000000000000,"traceId":` + trace + `,"order":{"id":"00000000000000a1"}}`,
		`{"traceId":` + trace + `,"id":"00000000000000a1","remoteEndpoint":"shop:443"}`,
		`{"trace_id":"1-4a1f0000-0000000000000000000000c1","id":"00000000000000a1","start_time":"22:13"}`,
		"DEBUG ctx=SpanContext { trace_id: 4a1f, trace_flags: TraceFlags(1), is_remote: false }",
	} {
		if spans, sum, err := readText(t, goCart[0]+"\n"+line, ""); err != nil || len(spans) != 1 || sum.Damaged {
			t.Errorf("%s: got %q and %v", line, messages(sum), err)
		}
	}
}

func TestARecordInALogIsRefusedAtItsFirstItemTooMany(t *testing.T) {
	opening, _, _ := strings.Cut(pretty(pythonCart[0]), `"events": [`)
	lists := []string{`"attributes": {` + "\n" + strings.Repeat(`"a": 1,`+"\n", 1100)}
	for _, item := range []string{"\t\t{},\n", "{},\n", `{"name":"a"},` + "\n", "{},"} {
		lists = append(lists, `"events": [`+"\n"+strings.Repeat(item, 200))
	}
	for _, list := range lists {
		for name, through := range transports {
			log := carry(through, opening+list)
			// A reader that goes on to the end meets the error. The padding fills its buffers.
			opt := withMaxItems(100)
			padding := strings.Repeat(through(0, "")+"\n", 1<<20/len(through(0, "")+"\n"))
			opt.Stdin = io.MultiReader(strings.NewReader(log+padding), iotest.ErrReader(io.ErrClosedPipe))
			if _, _, err := readNamed(t.Context(), opt, "-"); !isLimit(err, format.SettingMaxItems) {
				t.Errorf("%s, %.30q: got %v", name, list, err)
			}
		}
	}
}

func TestARecordIsKnownByTheMembersAfterALongList(t *testing.T) {
	withListFirst := func(items int) string {
		list := strings.Repeat(`{"a":"]}"},`, items)
		return "shop | " + `{"unknown":[` + list + `{}],` + strings.TrimPrefix(pythonCart[0], "{")
	}
	if sum, err := readWithin(t, withMaxItems(100), withListFirst(20)); err != nil || sum.Spans != 1 {
		t.Errorf("got %+v and %v", sum, err)
	}
	if _, err := readWithin(t, withMaxItems(100), withListFirst(200)); !isLimit(err, format.SettingMaxItems) {
		t.Errorf("past the limit, got %v", err)
	}
}

func TestLoneBracesCountAsEmptyItems(t *testing.T) {
	for line, refused := range map[string]bool{"{\n": true, "shop | {\n": true, "{\n  port: 1,\n}\n": false} {
		_, err := readWithin(t, withMaxItems(100), strings.Repeat(line, 200)+goCart[0])
		if isLimit(err, format.SettingMaxItems) != refused || !refused && err != nil {
			t.Errorf("%q: got %v", line, err)
		}
	}
}

func TestALongListInOtherOutputIsNotRefused(t *testing.T) {
	log := `{"pixels":[` + strings.Repeat("0,", 200) + `0],"span":` + goCart[0] + "}\n" + goCart[1]
	if sum, err := readWithin(t, withMaxItems(100), log); err != nil || sum.Spans != 2 || sum.Damaged {
		t.Errorf("got %+v and %v", sum, err)
	}
}
