package relay

import (
	"errors"
	"maps"
	"slices"
	"sync"
)

// A Status is a component's health, which can be bad for several causes at once.
// It is safe for concurrent use.
type Status struct {
	report func(error)

	mu     sync.Mutex
	faults map[string]error
}

// NewStatus returns a good Status. It calls report when a cause comes or goes,
// with the errors of all that are left, or with nil for none.
func NewStatus(report func(error)) *Status {
	return &Status{report: report, faults: map[string]error{}}
}

// Set gives the outcome of the latest try at something. A nil error ends that cause.
func (s *Status) Set(cause string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, wasFailing := s.faults[cause]
	if wasFailing == (err != nil) {
		return
	}
	if err == nil {
		delete(s.faults, cause)
	} else {
		s.faults[cause] = err
	}
	var all []error
	for _, cause := range slices.Sorted(maps.Keys(s.faults)) {
		all = append(all, s.faults[cause])
	}
	s.report(errors.Join(all...))
}
