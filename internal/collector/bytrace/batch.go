package bytrace

import (
	"iter"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

// A Batch is parts that are sent on together.
type Batch []*Part

// Batches groups parts in order. A batch ends once it has [BatchBytes].
func Batches(parts iter.Seq[*Part]) []Batch {
	var batches []Batch
	var size int64
	counted := map[*resource]bool{}
	for p := range parts {
		if len(batches) == 0 || size >= BatchBytes {
			batches = append(batches, nil)
			size = 0
			clear(counted)
		}
		last := len(batches) - 1
		batches[last] = append(batches[last], p)
		size += int64(len(p.encoded))
		if r := p.scope.resource; !counted[r] {
			counted[r] = true
			size += r.size
		}
	}
	return batches
}

// Spans returns the number of spans.
func (b Batch) Spans() int64 {
	var spans int64
	for _, p := range b {
		spans += int64(p.Spans)
	}
	return spans
}

// Decode returns a new copy of the batch's spans. Each resource and scope of a
// request is in it once, and a resource comes with all its schemas of marker types.
func (b Batch) Decode() (ptrace.Traces, error) {
	joined := newJoiner()
	for _, p := range b {
		r := p.scope.resource
		if !joined.hasResource(r) {
			for _, schema := range r.schemas {
				joined.addScope(r, schema)
			}
		}
		joined.addPart(p)
	}
	return (&ptrace.ProtoUnmarshaler{}).UnmarshalTraces(joined.request())
}
