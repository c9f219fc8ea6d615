package tracegen

import (
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/marker"
)

// Shop returns three small traces whose figures can be worked out on paper: a
// checkout with repeated and parallel calls, one that fails, and an export that
// hangs. Their ids begin with a1, b2 and c3.
func Shop() ptrace.Traces {
	all := ptrace.NewTraces()
	add := func(id byte, startMillis int64, spans ...Span) {
		for i := range spans {
			spans[i].Start, spans[i].End = (startMillis+spans[i].Start)*1e6, (startMillis+spans[i].End)*1e6
		}
		td := Trace(spans...)
		for _, rs := range td.ResourceSpans().All() {
			for _, s := range rs.ScopeSpans().At(0).Spans().All() {
				s.SetTraceID(pcommon.TraceID{0: id, 15: 1})
				switch {
				case id == 0xc3 && s.Name() != "SELECT stock":
					s.Attributes().PutBool(marker.KeyUnfinished, true)
				case id == 0xb2 && s.Name() == "POST /checkout":
					s.Status().SetCode(ptrace.StatusCodeError)
				case id == 0xb2 && s.Name() == "charge card":
					s.Status().SetCode(ptrace.StatusCodeError)
					s.Status().SetMessage("card declined")
				}
			}
		}
		td.ResourceSpans().MoveAndAppendTo(all.ResourceSpans())
	}
	add(0xa1, 0,
		Span{"frontend", "POST /checkout", 1, 0, 0, 200},
		Span{"inventory", "shop.InventoryService/ReserveItems", 2, 1, 10, 70},
		Span{"inventory", "SELECT stock", 3, 2, 10, 20},
		Span{"inventory", "SELECT stock", 4, 2, 22, 32},
		Span{"inventory", "SELECT stock", 5, 2, 34, 44},
		Span{"inventory", "SELECT stock", 6, 2, 46, 66},
		Span{"payments", "charge card", 7, 1, 70, 190},
		Span{"fraud", "注文を確認", 8, 1, 80, 120})
	add(0xb2, 1000,
		Span{"frontend", "POST /checkout", 1, 0, 0, 50},
		Span{"payments", "charge card", 2, 1, 5, 45})
	add(0xc3, 2000,
		Span{"inventory", "export", 1, 0, 0, 150},
		Span{"inventory", "SELECT stock", 2, 1, 0, 30},
		Span{"inventory", "lock table", 3, 1, 40, 150})
	return all
}
