package relay

import (
	"errors"
	"maps"
	"regexp"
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
		s.faults[cause] = WithoutSecrets(err)
	}
	var all []error
	for _, cause := range slices.Sorted(maps.Keys(s.faults)) {
		all = append(all, s.faults[cause])
	}
	s.report(errors.Join(all...))
}

// urlPattern captures the scheme and the host of a URL in an error's text.
var urlPattern = regexp.MustCompile(`(?i)(https?://)(?:[^\s"/?#]*@)?([^\s"/?#]*)[^\s"]*`)

// WithoutSecrets cuts each URL in an error's text down to its scheme and host. The rest
// can hold a password or a token, and anyone can ask the health check. It goes by the
// text, since otlp_http puts its URL into errors of several kinds.
func WithoutSecrets(err error) error {
	text := urlPattern.ReplaceAllString(err.Error(), "$1$2")
	if text == err.Error() {
		return err
	}
	return errors.New(text)
}
