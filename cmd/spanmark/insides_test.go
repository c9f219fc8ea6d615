package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

const (
	lockStack = `sync.(*Mutex).Lock\n\t/go/sync/mutex.go:46\nmain.price\n\t/src/store.go:41`
	hashStack = `crypto/sha256.Sum256\n\t/go/sha256.go:9\nmain.hash\n\t/src/hash.go:12\nmain.serve\n\t/src/main.go:3`
	lockWait  = "waiting for sync.Mutex | " + tracegen.Wait + " | code.stacktrace=" + lockStack
	wokenBy   = ` | wait.ended_by.stacktrace=sync.(*Mutex).Unlock\n\tmutex.go:1\nshop.test/db.Import\n\timport.go:7`
)

// importing is trace 4a…, which holds the lock.
var importing = `
	trace 74
	1 0 shop server 0 570 GET /import | user=ada@shop.test
	2 1 shop - 1 569 load for ada@shop.test | ` + tracegen.Sample(5, 310, hashStack) + `
	3 2 shop - 9 400 CPU sample | spanmark.synthetic=true | ` + tracegen.Sample(9, 100, `main.parse\n\tparse.go:5`)

func jsonOf(t *testing.T, table string) string {
	t.Helper()
	text, err := new(ptrace.JSONMarshaler).MarshalTraces(tracegen.Table(table))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// prints checks that the command succeeded, with each of the parts in its output.
func (r result) prints(t *testing.T, parts ...string) result {
	t.Helper()
	r.want(t, 0)
	for _, part := range parts {
		if !strings.Contains(r.stdout, part) {
			t.Errorf("%q is missing from:\n%s", part, r.stdout)
		}
	}
	return r
}

func TestShowSaysWhereTheTimeWent(t *testing.T) {
	const lookup = "1 0 shop server 0 600 GET /item"
	const waiting = lookup + "\n2 1 shop - 10 568 " + lockWait + wokenBy
	const line = "558ms waiting for sync.Mutex at store.go:41"
	for want, table := range map[string]string{
		line + ", released by db.Import":               waiting,
		line + ", released by db.Import (trace 4a00…)": waiting + " | link 74 1 wait.link=ended_by",
		line + ", released by GET /import (trace 4a00…)": waiting +
			" | link 74 1 wait.link=ended_by" + importing,
		line + ", released by db.Import, behind load for ada@shop.test (trace 4a00…)": waiting +
			" | link 74 2 wait.link=behind" + importing,
		line + ", still waiting":                lookup + "\n2 1 shop - 10 568 " + lockWait + " | wait.ongoing=true",
		line + " in the background":             lookup + "\n2 1 shop - 10 568 " + lockWait + " | wait.background=true",
		line:                                    "2 1 shop - 10 568 " + lockWait,
		"310ms running main.hash at hash.go:12": lookup + " | " + tracegen.Sample(5, 310, hashStack),
		"310ms running main.hash at hash.go:12 in the background": lookup + " | " +
			tracegen.Sample(5, 310, hashStack) + "; wait.background=true",
		"400ms running shop.Cart.total at Cart:8": lookup + " | " +
			tracegen.Sample(5, 400, `java.util.HashMap.get\n\tHashMap:5\nshop.Cart.total\n\tCart:8`),
		"200ms waiting briefly for a processor": lookup +
			" | at 600 short waits; marker.type=short waits; wait.processor_ns=200000000; wait.lock_ns=1000",
	} {
		r := spanmark(t, jsonOf(t, table), "show", "-", "--trace", "01").prints(t, " "+want+"\n")
		if strings.Contains(r.stdout, "sample") || strings.Contains(r.stdout, "wait.") {
			t.Errorf("raw events or attributes are shown:\n%s", r.stdout)
		}
	}
}

func TestAHoldersNameIsRedactedThoughItsTraceIsDropped(t *testing.T) {
	table := "1 0 shop server 0 600 GET /item\n2 1 shop - 10 568 " + lockWait + " | link 74 2 wait.link=ended_by"
	spanmark(t, jsonOf(t, table+importing), "show", "-", "--trace", "01", "--redact", "user").
		prints(t, "released by load for REDACTED (trace 4a00…)")
}

func TestManyWaitsTakeFewLines(t *testing.T) {
	table := "1 0 shop server 0 1000 GET /item"
	for i := range 50 {
		table += fmt.Sprintf("\n%d 1 shop - %d %d %s", 2+i, 20*i, 20*i+15, lockWait+wokenBy)
		table += fmt.Sprintf("\n%d 1 shop - %d %d minor wait %d | %s", 100+i, 20*i+16, 20*i+17, i%8, tracegen.Wait)
	}
	r := spanmark(t, jsonOf(t, table), "show", "-").prints(t,
		"750ms waiting for sync.Mutex at store.go:41, 50 times, the longest released by db.Import\n",
		"waiting for sync.Mutex ×50", "… 50 more spans")
	if lines := strings.Count(r.stdout, "\n"); lines > 8 {
		t.Errorf("%d lines:\n%s", lines, r.stdout)
	}
}

func TestReportListsHotFunctionsAndWaitsForEachKind(t *testing.T) {
	const lookup = "\n1 0 shop server 0 600 GET /item\n2 1 shop - 10 568 " + lockWait
	input := jsonOf(t, lookup+"\ntrace 2"+lookup+"\ntrace 3\n1 0 shop server 0 1 GET /item"+importing)
	for _, args := range [][]string{{"report", "-"}, {"report", "-", "--html"}} {
		spanmark(t, input, args...).prints(t, "Hot functions and waits", "store.go:41", "93.0%", "running main.parse")
	}

	type spot struct {
		Name, Function string
		Line, Count    int
		Time           int `json:"time_ns"`
		CPU            int `json:"cpu_ns"`
	}
	var got struct {
		Operations []struct {
			Name     string
			Critical int `json:"critical_ns"`
		}
		HotSpots []struct {
			Name             string
			Traces           int
			Functions, Waits []spot
		} `json:"hot_spots"`
	}
	if err := json.Unmarshal([]byte(spanmark(t, input, "report", "-", "--json").stdout), &got); err != nil {
		t.Fatal(err)
	}
	const want = "{[{GET /item 1201000000} {load for ada@shop.test 568000000} {GET /import 2000000}] " +
		"[{GET /item 2 [] [{waiting for sync.Mutex main.price 41 2 1116000000 0}]} " +
		"{GET /import 1 [{ main.hash 12 0 0 310000000} { main.parse 5 0 0 100000000}] []}]}"
	if fmt.Sprint(got) != want {
		t.Errorf("got  %v\nwant %s", got, want)
	}
}

func TestAVerdictNamesItsCause(t *testing.T) {
	input := jsonOf(t, "1 0 shop server 0 600 GET /item\n2 1 shop - 10 568 "+lockWait+importing)
	inFolder(t, map[string]string{"in": input})
	verdicts := func(args ...string) (all []string) {
		for _, s := range converted(t, append([]string{"in", "--budget", "*=100ms"}, args...)...) {
			if phase := s.Attr("spanmark.slow_phase"); phase != "" {
				cause := s.Attr("spanmark.slow_phase.cause") + " " + s.Attr("spanmark.slow_phase.cause.duration")
				all = append(all, s.Name()+": "+phase+": "+cause)
			}
		}
		return all
	}
	const want = "GET /item: unattributed: waiting for sync.Mutex at store.go:41 0.558\n" +
		"GET /import: load for ada@shop.test: running main.hash 0.31\n" +
		"load for ada@shop.test: unattributed: running main.hash 0.31"
	if got := strings.Join(verdicts(), "\n"); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
	if got := strings.Join(verdicts("--redact", "code.*"), "\n"); strings.Contains(got, "main.hash") {
		t.Errorf("a hidden stack is quoted:\n%s", got)
	}
	spanmark(t, "", "show", "in", "--budget", "GET /import=1ms").prints(t, "; 310ms running main.hash\n")
	spanmark(t, "", "report", "in", "--budget", "GET /import=1ms").prints(t, "310ms running main.hash\n")
}
