package rundir

import (
	"cmp"
	"slices"

	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// A worth says how late a file is removed.
type worth int

const (
	// empty is a run without a span or a marker.
	empty worth = iota
	// delivered is a run that owes nothing.
	delivered
	// uncollected is a run without a destination that was shut down with nothing open. It owes
	// its spans to a sidecar, but there may be none. A file that cannot be judged ranks here too.
	uncollected
	snapshot
	// repeatedCrash is a crash between two others that owes nothing.
	repeatedCrash
	// owing is a run that owes spans.
	owing
	// latestCrash and firstCrash are those of one service.
	latestCrash
	firstCrash
)

// owes reports whether the file has spans that are yet to be sent. If it has not been
// examined, that goes by whether its run had a destination.
func (f *endedFile) owes() bool {
	switch {
	case f.has(ring.Settled):
		return false
	case f.has(ring.Examined):
		return f.has(ring.Owes)
	}
	return f.status.Destinations > 0
}

// isCrash reports whether the run left a report, or was killed in the middle of something.
func (f *endedFile) isCrash() bool {
	wasKilled := !f.has(ring.Closed)
	return f.hasReport || wasKilled && (f.has(ring.HoldsUnfinished) || f.owes())
}

// ownWorth is the worth of a file, but for its place among the crashes.
func (f *endedFile) ownWorth() worth {
	isCleanWithoutDestination := f.status.Destinations == 0 && !f.isCrash() && !f.has(ring.HoldsUnfinished)
	switch {
	case !f.isRun():
		return snapshot
	case f.owes() && isCleanWithoutDestination:
		return uncollected
	case f.owes():
		return owing
	case f.isCrash():
		return repeatedCrash
	case f.isBlank:
		return empty
	case f.has(ring.HoldsRecords | ring.Settled):
		return delivered
	case f.has(ring.Examined):
		return empty
	}
	return uncollected
}

// byWorth returns the files, with the one to remove last at the front.
//
// Of equal worth, the older file goes first. But crashes go in the order of how closely they
// followed another, so the one that began a loop outlasts the loop.
func (f *folder) byWorth() []*endedFile {
	files := slices.Clone(f.files)
	slices.SortFunc(files, func(a, b *endedFile) int {
		return cmp.Or(b.info.ModTime().Compare(a.info.ModTime()), cmp.Compare(b.path, a.path))
	})
	hasNewer := map[bool]bool{} // By whether the file is a run.
	for _, file := range files {
		file.worth, file.calmBefore = file.ownWorth(), 0
		file.isNewest = !hasNewer[file.isRun()]
		hasNewer[file.isRun()] = true
	}
	rankCrashes(files)
	slices.SortStableFunc(files, func(a, b *endedFile) int {
		return cmp.Or(cmp.Compare(b.worth, a.worth), cmp.Compare(b.calmBefore, a.calmBefore))
	})
	return files
}

// rankCrashes finds the first and the latest crash of each service, in files that have the newest first.
func rankCrashes(files []*endedFile) {
	// Kills are a series of their own, or a program that never calls Shutdown would hide its first panic.
	type series struct {
		service   uint64
		hasReport bool
	}
	crashes := map[series][]*endedFile{}
	for _, file := range slices.Backward(files) {
		if file.isCrash() {
			key := series{file.status.Service, file.hasReport}
			crashes[key] = append(crashes[key], file)
		}
	}
	for _, inOrder := range crashes {
		for i, file := range inOrder[1:] {
			file.calmBefore = file.info.ModTime().Sub(inOrder[i].info.ModTime())
		}
		inOrder[len(inOrder)-1].worth = latestCrash
		inOrder[0].worth = firstCrash
	}
}
