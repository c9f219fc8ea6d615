package hotspot

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/spanmark/spanmark/internal/analysis/slowphase"
	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/marker"
)

// String says what happened, and where: "running main.hash at hash.go:12", or
// "waiting for sync.Mutex at store.go:41".
func (s Spot) String() string {
	words := s.Activity()
	if place := s.Place(); place != "" {
		words += " at " + place
	}
	if s.Background {
		words += " in the background"
	}
	return words
}

// Activity is [Spot.String] without the place, and without "in the background".
func (s Spot) Activity() string {
	switch s.Kind {
	case Running:
		return strings.TrimSpace("running " + shortName(s.Frame.Function))
	case ShortWaits:
		return "waiting briefly for " + cmp.Or(subjects[s.Reason], s.Reason)
	default:
		return s.Name
	}
}

// subjects say what is waited for, by reason.
var subjects = map[string]string{
	"lock":      "locks",
	"channel":   "channels",
	"select":    "selects",
	"sync":      "other goroutines",
	"network":   "the network",
	"sleep":     "time.Sleep",
	"syscall":   "system calls",
	"processor": "a processor",
	"gc":        "the garbage collector",
	"other":     "the runtime",
}

// Place returns the file's name and the line, as in "store.go:41". It is empty if no file is known.
func (s Spot) Place() string {
	if s.Frame.File == "" {
		return ""
	}
	return path.Base(s.Frame.File) + ":" + strconv.Itoa(s.Frame.Line)
}

// shortName returns a function's name without the folders of its package.
func shortName(function string) string {
	beforeTypeArguments, _, _ := strings.Cut(function, "[")
	return function[strings.LastIndexByte(beforeTypeArguments, '/')+1:]
}

// IsForOtherGoroutines reports whether goroutines wait in this way for the results of others,
// whose own waits then say more.
func (s Spot) IsForOtherGoroutines() bool {
	return s.Reason == "channel" || s.Reason == "select" || s.Reason == "sync"
}

// A Holder is a goroutine that kept another waiting.
type Holder struct {
	// Function is the program's own innermost one, where it let go. It may be empty.
	Function string
	// Link leads to the span that was open there, if HasLink.
	Link    spantree.Link
	HasLink bool
}

// EndedBy returns the goroutine that ended a wait, if anything is known of it.
func EndedBy(wait spantree.Span) (Holder, bool) {
	return holderOf(wait, marker.KeyEndedByStack, marker.LinkEndedBy)
}

// Behind returns the goroutine that held a lock for most of a wait, if another one ended the wait.
func Behind(wait spantree.Span) (Holder, bool) {
	return holderOf(wait, marker.KeyBehindStack, marker.LinkBehind)
}

func holderOf(wait spantree.Span, stackKey, role string) (Holder, bool) {
	h := Holder{Function: shortName(ownFrame(textOf(wait, stackKey)).Function)}
	// Jaeger drops the attributes of links. Their order then tells, if each stack has its link.
	links, inOrder := slices.Collect(wait.Links()), []string{marker.LinkEndedBy}
	if textOf(wait, marker.KeyBehindStack) != "" {
		inOrder = append(inOrder, marker.LinkBehind)
	}
	for i, link := range links {
		v, hasRole := link.Attributes.Get(marker.KeyWaitLink)
		if v.Str() == role || !hasRole && len(links) == len(inOrder) && inOrder[i] == role {
			h.Link, h.HasLink = link, true
		}
	}
	return h, h.HasLink || h.Function != ""
}

// Causes is for [slowphase.Settings.CausesIn]. It leaves out the waits in the background, which
// held nothing up.
func Causes(s spantree.Span) (causes []slowphase.Cause) {
	var t Tally
	t.Add(s)
	for _, spot := range t.spots {
		if spot.Background {
			continue
		}
		words := spot.String()
		if spot.Kind == Running {
			words = spot.Activity() // The hottest line differs from span to span.
		}
		causes = append(causes, slowphase.Cause{Words: words, Time: spot.Time})
	}
	return causes
}
