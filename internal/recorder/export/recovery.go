package export

import (
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/internal/recorder/rundir"
)

// processorGrace is how long after its start a recorder may take to register the
// processors that its last run had.
const processorGrace = 5 * time.Second

// A recovery claims the files of the service's ended runs, for a courier of each destination.
type recovery struct {
	*Leftovers
	export    *Export
	couriers  []*courier
	startedAt time.Time
	// stop is closed when no more is to be read.
	stop chan struct{}

	mu sync.Mutex
	// dealtWith has the files that have been claimed, or are not to be.
	dealtWith map[string]bool
	// claimed only grows. next has each courier's place in it.
	claimed []*claimedFile
	next    []int
}

func startRecovery(e *Export) *recovery {
	r := &recovery{
		Leftovers: e.config.Leftovers, export: e, startedAt: time.Now(), stop: make(chan struct{}),
		dealtWith: map[string]bool{e.config.Leftovers.Own: true}, next: make([]int, len(e.destinations)),
	}
	for _, d := range e.destinations {
		r.couriers = append(r.couriers, &courier{recovery: r, destination: d, scans: make(chan chan struct{})})
	}
	for _, c := range r.couriers {
		go c.run()
	}
	return r
}

// unlessStopped returns err, or errStopped once the recovery is.
func (r *recovery) unlessStopped(err error) error {
	select {
	case <-r.stop:
		return errStopped
	default:
		return err
	}
}

// stopReading does nothing without a recovery.
func (r *recovery) stopReading() {
	if r != nil {
		close(r.stop)
	}
}

// releaseFiles follows stopReading. It does nothing without a recovery.
func (r *recovery) releaseFiles() {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, file := range r.claimed {
		file.release()
	}
}

// claimFiles claims the files that have ended since the last call. If it is urgent, it
// waits for no more processors.
func (r *recovery) claimFiles(isUrgent bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.unlessStopped(nil) != nil {
		return
	}
	paths, _ := rundir.Runs(r.Dir) // The next call tries again.
	own := r.export.config.Buffer.Status()
	mayWait := !isUrgent && time.Since(r.startedAt) < processorGrace
	dealtWith := map[string]bool{}
	for _, path := range paths {
		dealtWith[path] = r.dealtWith[path] || r.claimFile(path, &own, mayWait)
	}
	r.dealtWith = dealtWith
}

// claimFile reports false if the file is to be looked at again.
func (r *recovery) claimFile(path string, own *ring.Status, mayWait bool) bool {
	status, err := rundir.ReadStatus(path)
	switch {
	case err != nil: // It is gone, or another user's.
		return true
	case status.Size == 0: // It may be just being made.
		return false
	case status.Service != own.Service || status.Flags&ring.Settled != 0:
		return true
	case status.Processors > own.Processors && mayWait:
		return false
	}
	claim, err := rundir.NewClaim(path)
	switch {
	case errors.Is(err, rundir.ErrHeld):
		return false
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, rundir.ErrNoLedger):
		return true
	case err != nil:
		go r.export.handle(fmt.Errorf("spanmark: cannot send what an earlier run left: %w", err))
		return true
	}
	lacksProcessor := claim.Status.Processors > own.Processors
	lacksWrapper := claim.Status.Flags&^own.Flags&ring.Wrapped != 0
	r.claimed = append(r.claimed, &claimedFile{
		path: path, claim: claim, withholds: lacksProcessor || lacksWrapper,
		sharesContent: len(r.couriers) > max(claim.Status.Destinations, 1),
		shipmentsLeft: len(r.couriers), isSettled: len(r.couriers) >= claim.Status.Destinations,
	})
	return true
}

// nextFile returns the next file for a destination's courier, or nil.
func (r *recovery) nextFile(destination int) *claimedFile {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.next[destination] == len(r.claimed) || r.unlessStopped(nil) != nil {
		return nil
	}
	r.next[destination]++
	return r.claimed[r.next[destination]-1]
}
