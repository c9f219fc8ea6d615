package bridge

import (
	"fmt"
	"hash/fnv"
	"runtime/debug"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"

	"github.com/spanmark/spanmark/internal/recorder/export"
)

// WithoutRecovery leaves alone what earlier runs have left in the folder of [WithDir].
// Without this option, a recorder that has a destination sends the spans and markers
// that the ended runs of its own service had not delivered, unfinished ones included.
func WithoutRecovery() Option { return func(c *config) { c.withoutRecovery = true } }

// leftovers returns nil if the recorder sends none.
func (r *Recorder) leftovers() *export.Leftovers {
	if r.config.dir == "" || r.config.withoutRecovery {
		return nil
	}
	leftovers := &export.Leftovers{Dir: r.config.dir, Process: r.processLeftover, Filter: r.config.filter}
	if r.file != nil {
		leftovers.Own = r.file.Path
	}
	return leftovers
}

// serviceKeys are the attributes of a resource that tell one service from another.
var serviceKeys = []attribute.Key{
	"service.name", "service.namespace", "deployment.environment.name", "deployment.environment",
}

// serviceOf returns a number that the runs of one service share. It is never zero.
func serviceOf(res *resource.Resource) uint64 {
	var parts []string
	for _, key := range serviceKeys {
		value, _ := res.Set().Value(key)
		parts = append(parts, value.AsString())
	}
	// The SDK's default name has only that of the executable, and many are called app.
	if name := parts[0]; name == "" || strings.HasPrefix(name, "unknown_service") {
		if build, ok := debug.ReadBuildInfo(); ok {
			parts = append(parts, build.Path)
		}
	}
	digest := fnv.New64a()
	_, _ = fmt.Fprintf(digest, "%q", parts) // A hash takes every write.
	return max(digest.Sum64(), 1)
}
