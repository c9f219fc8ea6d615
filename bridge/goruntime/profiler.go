package goruntime

import (
	"fmt"
	"net/http"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
)

// A profiler keeps the process's CPU profiler running, since only then does the execution trace
// get samples. The profile itself is thrown away.
type profiler struct {
	mu sync.Mutex
	// run is nil while the profiler is lent, or is another's.
	run       *profilerRun
	isStopped bool
}

// A profilerRun is written to when its profile ends, whoever has ended it.
type profilerRun struct{ hasEnded atomic.Bool }

func (r *profilerRun) Write(profile []byte) (int, error) {
	r.hasEnded.Store(true)
	return len(profile), nil
}

// renewInterval is how often the profile is begun anew. It holds each stack that it has seen.
const renewInterval = 10 * time.Minute

// take is called with p.mu held, or before p is shared.
func (p *profiler) take() error {
	run := new(profilerRun)
	if err := pprof.StartCPUProfile(run); err != nil {
		return fmt.Errorf("spanmark: spans have CPU samples only while another profile runs: %w; "+
			"a process has one CPU profiler", err)
	}
	p.run = run
	return nil
}

// release reports whether the profiler was p's. The caller holds p.mu.
func (p *profiler) release() bool {
	run := p.run
	p.run = nil
	if run != nil && !run.hasEnded.Load() {
		pprof.StopCPUProfile()
	}
	return run != nil
}

// lend frees the profiler while use runs.
func (p *profiler) lend(use func()) {
	p.mu.Lock()
	wasOwn := p.release()
	p.mu.Unlock()
	if wasOwn {
		defer p.takeBack()
	}
	use()
}

func (p *profiler) takeBack() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isStopped {
		return
	}
	if err := p.take(); err != nil {
		go otel.Handle(err)
	}
}

func (p *profiler) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.isStopped = true
	p.release()
}

// ShareProfiler returns a handler under which net/http/pprof's /debug/pprof/profile works beside
// [WithCPUSamples]. It lends the process's one CPU profiler to each such request, and spans
// go on getting samples meanwhile. All other requests pass as they are.
//
//	http.ListenAndServe("localhost:6060", monitor.ShareProfiler(http.DefaultServeMux))
func (m *Monitor) ShareProfiler(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/pprof/profile") {
			next.ServeHTTP(w, r)
			return
		}
		m.profiler.lend(func() { next.ServeHTTP(w, r) })
	})
}
