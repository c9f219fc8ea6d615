package explain_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spanmark/spanmark/internal/analysis/explain"
	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

func firstTrace(table string) spantree.Trace {
	var b spantree.Builder
	b.Add(tracegen.Table(table))
	return b.Build().Traces()[0]
}

func TestWhereFailuresBegan(t *testing.T) {
	// A failure that failed the request has a "!".
	for name, c := range map[string]struct{ spans, want string }{
		"an error is passed up": {`
			1 0 web server 0 100 root  | failed could not load
			2 1 web client 0  90 call  | failed
			3 2 api server 5  85 serve | failed disk full`,
			"serve: disk full!",
		},
		"through an inner span that is not marked": {`
			1 0 web server 0 100 root | failed
			2 1 web -      0  90 step
			3 2 web client 5  85 call | failed refused`,
			"call: refused!",
		},
		"through a proxy that marks nothing": {`
			1 0 web   client 0 100 call  | failed
			2 1 proxy server 5  90 relay | http.status_code=502
			3 2 api   server 9  85 serve | failed disk full`,
			"serve: disk full!",
		},
		"but not through a call that succeeded": {`
			1 0 web server 0 100 root | failed | http.response.status_code=500
			2 1 web client 0  90 call
			3 2 api server 5  85 serve
			4 3 api client 9  20 cache | failed miss`,
			"root: HTTP 500!, cache: miss",
		},
		"a retry made it good": {`
			1 0 web server  0 100 root | failed bad input
			2 1 web client  0  10 get  | failed timeout
			3 1 web client 10  20 get`,
			"root: bad input!, get: timeout",
		},
		"unless the parent quotes it": {`
			1 0 web server  0 100 root | failed get: timeout
			2 1 web client  0  10 get  | failed timeout
			3 1 web client 10  20 get`,
			"get: timeout!",
		},
		"every try failed": {`
			1 0 web server  0 100 root | failed
			2 1 web client  0  10 get  | failed timeout
			3 1 web client 10  20 get  | failed refused`,
			"get: timeout, get: refused!",
		},
		"a consumer, or a server that failed later, is no cause": {`
			1 0 web client    0 100 call    | failed deadline
			2 1 api server    5 300 serve   | failed canceled
			3 1 job consumer 10  20 consume | failed poison`,
			"call: deadline!, serve: canceled, consume: poison",
		},
	} {
		var got []string
		for _, f := range explain.Failures(firstTrace(c.spans)) {
			text := f.Span.Name() + ": " + f.Message
			if f.FailedRequest {
				text += "!"
			}
			got = append(got, text)
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s: got %q, want %s", name, got, c.want)
		}
	}
}

func TestMessages(t *testing.T) {
	for extras, want := range map[string]string{
		"failed": "",
		"failed oops | at 1 exception; exception.message=no route":       "oops (no route)",
		"failed get: no route | at 1 exception; exception.message=route": "get: no route",
		"failed | at 1 exception; exception.type=KeyError":               "KeyError",
		`failed | at 1 request failed; error=unknown user\n`:             "unknown user",
		"failed | at 1 out of stock; level=ERROR | at 2 done":            "out of stock",
		"failed | at 1 error; message=broken pipe":                       "broken pipe",
		"failed | error=true | http.status_code=503":                     "HTTP 503",
		"failed | http.response.status_code=200 | error.type=timeout":    "timeout",
		"failed | rpc.grpc.status_code=14":                               "gRPC UNAVAILABLE",
	} {
		if got := explain.Message(firstTrace("1 0 web - 0 10 op | " + extras).Root()); got != want {
			t.Errorf("%s: got %q, want %q", extras, got, want)
		}
	}
}

func TestCluesAreTheEventsAroundTheLongestWaitAndBeforeTheError(t *testing.T) {
	root := firstTrace(`
		1 0 web server 0 1000 root | network.peer.port=4 | order=7 | url.path=/a | url.full=http://h/a?b` +
		` | http.response.status_code=500 | at 1 a | at 2 b | at 3 call | at 700 back | at 701 locking; queue=2` +
		` | at 990 locked | at 991 c | at 992 d; user=9 | at 993 e; error=denied; level=error | at 994 f
		2 1 web client 3  700 child`).Root()
	for q, want := range map[explain.Question]string{
		{Slow: true}: "[{url.full http://h/a?b} {order 7}] 701ms locking [{queue 2}] 990ms locked [] 994ms f [] and 7",
		{Failed: true}: "[{url.full http://h/a?b} {http.response.status_code 500} {order 7}] " +
			"991ms c [] 992ms d [{user 9}] 993ms e [] and 7",
	} {
		clues := explain.CluesOf(root, q)
		got := fmt.Sprint(clues.Attributes)
		for _, e := range clues.Events {
			got += fmt.Sprint(" ", e.Offset, " ", e.Name, " ", e.Attributes)
		}
		if got += fmt.Sprint(" and ", clues.OtherEvents); got != want {
			t.Errorf("%+v:\ngot  %s\nwant %s", q, got, want)
		}
	}
}

func TestLinksAreFoundInBothDirections(t *testing.T) {
	const order = "1 0 web producer 0 10 publish | link 9 1 | link 2 1 | link 2 2\n"
	var index explain.LinkIndex
	index.Add(tracegen.Table(order + `
		trace 2
		2 1 cron - -9 -1 step
		1 0 cron - -8 -1 schedule
		trace 3
		1 0 worker -        20 30 poll
		2 1 worker consumer 21 29 consume | link 1 1`))
	want := []explain.LinkedTrace{
		{ID: tracegen.TraceID(2), Service: "cron", Name: "schedule", InInput: true, Via: "publish"},
		{ID: tracegen.TraceID(3), Service: "worker", Name: "poll", InInput: true, Incoming: true, Via: "publish"},
		{ID: tracegen.TraceID(9), Via: "publish"},
	}
	if diff := cmp.Diff(want, index.Linked(firstTrace(order))); diff != "" {
		t.Error(diff)
	}
}
