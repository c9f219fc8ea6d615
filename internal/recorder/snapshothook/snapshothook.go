// Package snapshothook lets a source that is costly to read, such as the runtime's execution
// trace, record its markers only when they matter: just before each snapshot, and before a
// kept trace is exported.
package snapshothook

import (
	"slices"
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// Of returns the hooks of the recorder that has the provider. Package bridge sets
// it, which keeps hooks out of that package's API.
var Of func(trace.TracerProvider) *List

// A Hook records markers, and must take no snapshot.
type Hook func()

// A List holds a recorder's hooks. Their calls do not overlap.
type List struct {
	// Host is the recorder.
	Host Host

	mu    sync.Mutex
	hooks []*Hook

	explainer atomic.Pointer[Explainer]
}

// Add has h called before each snapshot, until remove is called.
func (l *List) Add(h Hook) (remove func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hooks = append(l.hooks, &h)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.hooks = slices.DeleteFunc(l.hooks, func(have *Hook) bool { return have == &h })
	}
}

// Run calls the hooks and the explainer for a snapshot. It returns the records that only the snapshot gets.
func (l *List) Run() []ring.Pending {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, h := range l.hooks {
		(*h)()
	}
	if explainer := l.Explainer(); explainer != nil {
		return explainer.ExplainAll()
	}
	return nil
}
