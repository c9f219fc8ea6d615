package bridge

import (
	"context"
	"sync"
)

// A gate admits calls until it is closed. Entering never waits, so a call that
// is inside may enter again.
type gate struct{ mu sync.RWMutex }

// enter reports whether the gate is open. If so, the caller must leave.
func (g *gate) enter() bool { return g.mu.TryRLock() }

func (g *gate) leave() { g.mu.RUnlock() }

// close waits for the calls that are inside, or until ctx ends. Call it once.
func (g *gate) close(ctx context.Context) error {
	if g.mu.TryLock() {
		return nil
	}
	empty := make(chan struct{})
	go func() {
		g.mu.Lock()
		close(empty)
	}()
	select {
	case <-empty:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
