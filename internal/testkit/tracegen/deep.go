package tracegen

import "go.opentelemetry.io/collector/pdata/ptrace"

// TooDeep gives td's first resource an attribute that pdata takes as JSON but
// does not decode from protobuf, and returns td.
func TooDeep(td ptrace.Traces) ptrace.Traces {
	v := td.ResourceSpans().At(0).Resource().Attributes().PutEmpty("deep")
	for range 60 {
		v = v.SetEmptySlice().AppendEmpty()
	}
	return td
}
