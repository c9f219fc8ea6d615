package bridge

import (
	"hash/fnv"
	"time"

	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/marker"
)

// A MarkerOption changes how one marker is recorded. Options take no
// allocation. Of two that set the same thing, the later wins.
type MarkerOption struct {
	kind     optionKind
	a, b     int64
	text     string
	recorder *Recorder
}

type optionKind uint8

const (
	optionTo optionKind = iota + 1
	optionCategory
	optionAt
	optionBetween
	optionSince
	optionPhase
	optionThread
	optionStackHere
	optionText
	optionAsync
)

// To records the marker in r, rather than in the recorder of the context's span
// or the default one.
func To(r *Recorder) MarkerOption { return MarkerOption{kind: optionTo, recorder: r} }

// In puts the marker in a category or subcategory other than its type's.
func In(c marker.Category) MarkerOption { return MarkerOption{kind: optionCategory, a: int64(c)} }

// Named gives the marker a name other than its type's. It may be made at run time.
func Named(name string) MarkerOption { return textOption(record.TextName, name) }

// At gives the time of an instant, a start or an end. The default is now.
func At(t time.Time) MarkerOption { return MarkerOption{kind: optionAt, a: unixNano(t)} }

// Between makes a marker an interval that has already ended. One that is begun with it has
// that end, whenever its End is called.
func Between(start, end time.Time) MarkerOption {
	return MarkerOption{kind: optionBetween, a: unixNano(start), b: unixNano(end)}
}

// Since makes a marker an interval from start until now.
func Since(start time.Time) MarkerOption { return MarkerOption{kind: optionSince, a: unixNano(start)} }

// AsStart makes a marker the start of an interval that one with [AsEnd] ends.
// The two pair by [Key], or else last in, first out by thread and name.
func AsStart() MarkerOption { return MarkerOption{kind: optionPhase, a: int64(record.KindStart)} }

// AsEnd makes a marker the end of an interval. Those of its fields that are not
// zero replace the start's.
func AsEnd() MarkerOption { return MarkerOption{kind: optionPhase, a: int64(record.KindEnd)} }

// Key pairs a start with the end of the same name and key, on any goroutine. An
// interval with a key is asynchronous: nothing nests in it by its time alone.
func Key(key string) MarkerOption { return textOption(record.TextKey, key) }

// Async makes an interval asynchronous: nothing nests in it by its time alone. Use it for
// one that covers other work of the goroutine that records it. The markers of the category
// [marker.Queue] are asynchronous without it.
func Async() MarkerOption { return MarkerOption{kind: optionAsync} }

// Window names the unit of work that the marker belongs to: a tab, a tenant, a session.
func Window(id string) MarkerOption { return textOption(record.TextWindow, id) }

// OnThread puts the marker on another goroutine's timeline: see [CurrentThread].
func OnThread(t marker.Thread) MarkerOption {
	return MarkerOption{kind: optionThread, a: t.ID, text: t.Name}
}

// OnTrack puts the marker on a timeline that is no goroutine's, and that all
// markers with this track name share.
func OnTrack(name string) MarkerOption {
	h := fnv.New64a()
	_, _ = h.Write([]byte(name)) // A hash takes every write.
	// Goroutine ids are positive. 52 bits survive JavaScript's numbers.
	return OnThread(marker.Thread{ID: -1 - int64(h.Sum64()>>12), Name: name})
}

// WithStack gives the marker a stack that was captured earlier.
func WithStack(s Stack) MarkerOption { return textOption(record.TextStack, s.symbols) }

// StackHere gives the marker the stack of the call that records it.
func StackHere() MarkerOption { return MarkerOption{kind: optionStackHere} }

func textOption(which record.Text, text string) MarkerOption {
	return MarkerOption{kind: optionText, a: int64(which), text: text}
}

// unixNano gives a time before 1970, the zero time among them, as OTLP's least.
func unixNano(t time.Time) int64 {
	if t.Unix() < 0 {
		return 0
	}
	return t.UnixNano()
}
