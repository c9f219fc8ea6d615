package mapper

import "github.com/spanmark/spanmark/internal/recent"

const (
	MaxThreadSpans = maxThreadSpans
	MinStep        = minStep
)

// Within reports whether a load is within a limit.
var Within = Load.within

// Entries counts the groups and the entries of indexes that the stream has.
func (s *Stream) Entries() int {
	e := s.engine
	return len(e.nestGroups) + len(e.pairGroups) + len(e.otherGroups) + len(e.byTrace) + e.parents
}

// ForgetWrittenGroups empties what the stream remembers of groups that are gone.
func (s *Stream) ForgetWrittenGroups() { s.engine.writtenUntil = recent.Map[Digest, int64]{} }
