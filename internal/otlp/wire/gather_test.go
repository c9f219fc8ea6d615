package wire_test

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/attribute"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/spanmark/spanmark/internal/otlp/wire"
)

func originNamed(resource, scope string) wire.Origin {
	attrs := []attribute.KeyValue{attribute.String("name", resource)}
	return wire.Origin{
		Resource: string(wire.Resource{Attributes: attrs}.Append(nil)),
		Scope:    string(wire.Scope{Name: scope}.Append(nil, wire.NoLimits)),
	}
}

// spanNamesByOrigin fails if an origin comes twice.
func spanNamesByOrigin(t *testing.T, request []byte) map[string][]string {
	var data tracepb.TracesData
	if err := proto.Unmarshal(request, &data); err != nil {
		t.Fatal(err)
	}
	names := map[string][]string{}
	for _, rs := range data.GetResourceSpans() {
		for _, ss := range rs.GetScopeSpans() {
			key := rs.GetResource().GetAttributes()[0].GetValue().GetStringValue() + ss.GetScope().GetName()
			if names[key] != nil {
				t.Fatalf("the origin %s comes twice", key)
			}
			names[key] = []string{}
			for _, span := range ss.GetSpans() {
				names[key] = append(names[key], span.GetName())
			}
		}
	}
	return names
}

func TestAGathererKeepsEachSpanUnderItsOriginInOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var g wire.Gatherer
	for range 20 {
		want := map[string][]string{"0empty": {}}
		g.AddScope(originNamed("0", "empty"))
		spans := random.IntN(200)
		for i := range spans {
			resource, scope := strconv.Itoa(random.IntN(2)), strconv.Itoa(random.IntN(3))
			name := strconv.Itoa(i) + strings.Repeat("x", random.IntN(300))
			origin := originNamed(resource, scope)
			g.Add(&origin, wire.AppendTimes(nil, 1, 2), wire.AppendText(nil, wire.SpanName, name))
			want[resource+scope] = append(want[resource+scope], name)
		}
		count, bound := g.Len(), g.Size()
		request := g.AppendRequest(nil)
		if count != spans || len(request) > bound || len(request) < bound-50 {
			t.Errorf("Len is %d for %d spans, and Size %d for %d bytes", count, spans, bound, len(request))
		}
		if diff := cmp.Diff(want, spanNamesByOrigin(t, request)); diff != "" {
			t.Fatal(diff)
		}
	}
}
