// Package xraytest judges markers by what llvm-xray prints for the same log.
package xraytest

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/attribute"
	"go.yaml.in/yaml/v3"

	"github.com/spanmark/spanmark/marker"
)

type record struct {
	Type     int
	ID       int64 `yaml:"func-id"`
	Function string
	Args     []int64
	Thread   int64
	Kind     string
	TSC      int64
	Data     string
}

// A moment is a call or an event. A time that the log lacks is -1.
type moment struct {
	Thread, Start, End int64
	Name, Detail       string
}

// CheckRecords fails the test unless the markers are the calls and events in
// the output of llvm-xray convert --output-format=yaml, to the nanosecond. Times
// count from the first record, since a log may have no wall clock.
func CheckRecords(tb testing.TB, converted io.Reader, markers []marker.Marker) {
	tb.Helper()
	var log struct {
		Header struct {
			Frequency int64 `yaml:"cycle-frequency"`
		}
		Records []record
	}
	if err := yaml.NewDecoder(converted).Decode(&log); err != nil || len(log.Records) == 0 {
		tb.Fatalf("no records in the output of llvm-xray convert: %v", err)
	}
	slices.SortStableFunc(log.Records, func(a, b record) int { return cmp.Compare(a.TSC, b.TSC) })
	first := log.Records[0].TSC
	for i := range log.Records {
		r := &log.Records[i]
		r.TSC = (r.TSC - first) * 1e9 / log.Header.Frequency // Exact for logs of a few seconds.
	}
	if diff := gocmp.Diff(sorted(expected(log.Records)), sorted(observed(markers))); diff != "" {
		tb.Errorf("calls and events (-llvm-xray +got):\n%s", diff)
	}
}

func expected(records []record) []moment {
	var all []moment
	stacks := map[int64][]record{}
	call := func(r record, start, end int64) {
		name := r.Function
		if name == "" || name == strconv.FormatInt(r.ID, 10) {
			name = fmt.Sprint("function ", r.ID)
		}
		all = append(all, moment{r.Thread, start, end, name, fmt.Sprint(r.ID, r.Args)})
	}
	for _, r := range records {
		stack := stacks[r.Thread]
		switch r.Kind {
		case "function-enter", "function-enter-arg":
			stack = append(stack, r)
		case "custom-event":
			all = append(all, moment{r.Thread, r.TSC, -1, "custom event", r.Data})
		case "typed-event":
			all = append(all, moment{r.Thread, r.TSC, -1, "typed event", fmt.Sprint(r.Type, " ", r.Data)})
		default:
			entered := false
			for len(stack) > 0 && !entered {
				top := stack[len(stack)-1]
				call(top, top.TSC, r.TSC)
				stack, entered = stack[:len(stack)-1], top.ID == r.ID
			}
			if !entered {
				call(r, -1, r.TSC)
			}
		}
		stacks[r.Thread] = stack
	}
	for _, stack := range stacks {
		for _, r := range stack {
			call(r, r.TSC, -1)
		}
	}
	return all
}

func observed(markers []marker.Marker) []moment {
	first := int64(math.MaxInt64)
	for _, m := range markers {
		first = min(first, cmp.Or(m.Start, m.End))
	}
	var all []moment
	for _, m := range markers {
		o := moment{m.Thread.ID, m.Start - first, m.End - first, m.Name, detail(m.Fields)}
		switch m.Phase {
		case marker.Instant, marker.Start:
			o.End = -1
		case marker.End:
			o.Start = -1
		}
		all = append(all, o)
	}
	return all
}

func detail(fields []attribute.KeyValue) string {
	set := attribute.NewSet(slices.Clone(fields)...)
	if data, ok := set.Value("xray.event.data"); ok {
		if typ, ok := set.Value("xray.event.type"); ok {
			return typ.String() + " " + data.String()
		}
		return data.String()
	}
	var args []int64
	if arg, ok := set.Value("xray.argument"); ok {
		args = append(args, arg.AsInt64())
	}
	id, _ := set.Value("xray.function.id")
	return fmt.Sprint(id.AsInt64(), args)
}

func sorted(all []moment) []moment {
	slices.SortFunc(all, func(a, b moment) int {
		return cmp.Or(
			cmp.Compare(a.Thread, b.Thread), cmp.Compare(a.Start, b.Start),
			cmp.Compare(a.End, b.End), cmp.Compare(a.Name, b.Name),
		)
	})
	return all
}

// CheckAccount fails the test unless each function has the calls and the total
// time that llvm-xray account --format=csv gives it.
func CheckAccount(tb testing.TB, table io.Reader, markers []marker.Marker) {
	tb.Helper()
	rows, err := csv.NewReader(table).ReadAll()
	if err != nil || len(rows) < 2 {
		tb.Fatalf("no rows in the output of llvm-xray account: %v", err)
	}
	calls, nanos := map[string]int{}, map[string]int64{}
	for _, m := range markers {
		if m.Phase == marker.Interval {
			calls[m.Name]++
			nanos[m.Name] += m.End - m.Start
		}
	}
	if len(calls) != len(rows)-1 {
		tb.Errorf("got %d functions, want %d", len(calls), len(rows)-1)
	}
	for _, row := range rows[1:] {
		count, sum, name := row[1], row[7], row[9]
		seconds, err := strconv.ParseFloat(sum, 64)
		// The table has seven digits, and each call's ends are rounded to nanoseconds.
		off := math.Abs(float64(nanos[name]) - seconds*1e9)
		if err != nil || count != strconv.Itoa(calls[name]) || off > seconds*1e3+float64(calls[name]) {
			tb.Errorf("%s: got %d calls in %d ns, want %s in %s s", name, calls[name], nanos[name], count, sum)
		}
	}
}
