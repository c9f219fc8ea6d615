package tracegen

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"strconv"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// A Cause is what is wrong in a [Workload].
type Cause int

// The causes.
const (
	NoCause Cause = iota
	// LoopInTail repeats the catalog's query 40 times in 2% of its calls.
	LoopInTail
	// SlowTenant makes that query take ten times as long for the tenant t3.
	SlowTenant
	// SlowHost makes the catalog's own work take eight times as long on its host catalog-2.
	SlowHost
	// NewCall has the cart ask a service "coupons".
	NewCall
	// SlowEdge adds 15 ms between the front and the catalog.
	SlowEdge
	// ChangedMix triples the share of checkouts, which are the slowest kind.
	ChangedMix
	// FailingTenant makes the cart's query fail for the tenant t3, after two retries.
	FailingTenant
	// GoneCall has the cart no longer ask the catalog.
	GoneCall
)

// Workload returns some requests of three kinds to a shop. Each step's time has a wide spread, and
// one in two hundred takes ten times as long. Each request has a tenant and an id, and each
// service four hosts.
func Workload(seed uint64, requests int, cause Cause) ptrace.Traces {
	w := &workload{
		random: rand.New(rand.NewPCG(seed, 7)), cause: cause,
		traces: ptrace.NewTraces(), hosts: map[string]ptrace.SpanSlice{},
	}
	for i := range requests {
		w.now = Epoch + int64(i)*int64(10*time.Millisecond)
		binary.BigEndian.PutUint64(w.trace[:], w.random.Uint64())
		w.tenant = "t" + strconv.Itoa(w.random.IntN(10))
		w.request()
	}
	return w.traces
}

type workload struct {
	random *rand.Rand
	cause  Cause
	traces ptrace.Traces
	hosts  map[string]ptrace.SpanSlice

	// These are of the request at hand. host and open are the innermost.
	trace  pcommon.TraceID
	tenant string
	now    int64
	host   string
	open   pcommon.SpanID
}

func (w *workload) spend(millis float64) {
	if w.random.IntN(200) == 0 {
		millis *= 10
	}
	w.now += int64(millis * 1e6 * math.Exp(0.4*w.random.NormFloat64()))
}

func (w *workload) span(name string, kind ptrace.SpanKind, work func()) ptrace.Span {
	span, parent := w.hosts[w.host].AppendEmpty(), w.open
	binary.BigEndian.PutUint64(w.open[:], w.random.Uint64())
	span.SetName(name)
	span.SetKind(kind)
	span.SetTraceID(w.trace)
	span.SetSpanID(w.open)
	span.SetParentSpanID(parent)
	span.SetStartTimestamp(pcommon.Timestamp(w.now))
	work()
	span.SetEndTimestamp(pcommon.Timestamp(w.now))
	w.open = parent
	return span
}

func (w *workload) serve(service, name string, work func()) ptrace.Span {
	caller := w.host
	defer func() { w.host = caller }()
	w.host = service + "-" + strconv.Itoa(w.random.IntN(4))
	if _, isKnown := w.hosts[w.host]; !isKnown {
		resource := w.traces.ResourceSpans().AppendEmpty()
		resource.Resource().Attributes().PutStr("service.name", service)
		resource.Resource().Attributes().PutStr("host.name", w.host)
		w.hosts[w.host] = resource.ScopeSpans().AppendEmpty().Spans()
	}
	return w.span(name, ptrace.SpanKindServer, work)
}

// call passes on the callee's status.
func (w *workload) call(service, name string, work func() bool) (ok bool) {
	client := w.span("GET", ptrace.SpanKindClient, func() {
		w.spend(0.5)
		if w.cause == SlowEdge && service == "catalog" && w.host[:len("front")] == "front" {
			w.spend(15)
		}
		server := w.serve(service, name, func() { ok = work() })
		fail(server, !ok)
		w.spend(0.5)
	})
	fail(client, !ok)
	return ok
}

func fail(span ptrace.Span, failed bool) {
	if failed {
		span.Status().SetCode(ptrace.StatusCodeError)
		span.Attributes().PutStr("error.type", "500")
	}
}

func (w *workload) query(table string, millis float64) ptrace.Span {
	return w.span("SELECT "+table, ptrace.SpanKindClient, func() { w.spend(millis) })
}

func (w *workload) request() {
	checkouts := 0.1
	if w.cause == ChangedMix {
		checkouts = 0.3
	}
	name, steps := "GET /item", []func() bool{w.catalog}
	switch kind := w.random.Float64(); {
	case kind < checkouts:
		name, steps = "POST /checkout", []func() bool{w.cart, w.payments}
	case kind < checkouts+0.25:
		name, steps = "GET /cart", []func() bool{w.cart}
	}
	ok := true
	root := w.serve("front", name, func() {
		w.spend(3)
		for _, step := range steps {
			ok = ok && step()
		}
	})
	fail(root, !ok)
	root.Attributes().PutStr("tenant", w.tenant)
	root.Attributes().PutStr("request.id", strconv.FormatUint(w.random.Uint64(), 36))
}

func (w *workload) catalog() bool {
	return w.call("catalog", "GET /products", func() bool {
		own, query, queries := 4.0, 3.0, 1+w.random.IntN(3)
		switch {
		case w.cause == SlowHost && w.host == "catalog-2":
			own *= 8
		case w.cause == SlowTenant && w.tenant == "t3":
			query *= 10
		case w.cause == LoopInTail && w.random.IntN(50) == 0:
			queries = 40
		}
		w.spend(own)
		for range queries {
			w.query("products", query)
		}
		return true
	})
}

func (w *workload) cart() bool {
	return w.call("cart", "GET /carts", func() bool {
		w.spend(2)
		if w.cause == FailingTenant && w.tenant == "t3" {
			for range 3 {
				fail(w.query("carts", 5), true)
			}
			return false
		}
		w.query("carts", 5)
		if w.cause == NewCall {
			w.call("coupons", "GET /coupons", func() bool { w.spend(8); return true })
		}
		return w.cause == GoneCall || w.catalog()
	})
}

func (w *workload) payments() bool {
	return w.call("payments", "POST /charges", func() bool { w.spend(40); return true })
}
