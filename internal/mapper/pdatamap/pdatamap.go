// Package pdatamap fits the mapper to the Collector's pdata. On the way in, it
// takes marker spans out of a batch and gives the other spans their events. On the
// way out, it gathers the mapper's spans into requests, which pdata decodes.
package pdatamap

import (
	"fmt"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// batchBytes is the size at which a batch is handed on.
const batchBytes = 1 << 20

// Decode returns a request that the mapper made, as pdata. The mapper makes only
// what pdata decodes, so a failure is a bug, and Decode panics.
func Decode(request []byte) ptrace.Traces {
	td, err := otlpdata.Decode(request)
	if err != nil {
		panic(fmt.Sprintf("spanmark: the mapper made invalid OTLP: %v", err))
	}
	return td
}

// Take returns what a gatherer holds as pdata, and empties it.
func Take(g *wire.Gatherer) ptrace.Traces {
	return Decode(g.AppendRequest(nil))
}
