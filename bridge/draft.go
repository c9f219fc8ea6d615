package bridge

import (
	"context"

	"github.com/spanmark/spanmark/internal/recorder/clock"
	"github.com/spanmark/spanmark/internal/recorder/proc"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/marker"
)

// A draft is a marker on its way to the buffer.
type draft struct {
	head  record.MarkerHead
	texts record.Texts
	now   clock.Reading
	// timed and threaded say that options gave the time and the thread, and
	// untilNow that the interval ends now.
	timed, threaded, untilNow, stackHere bool
}

// apply takes the options. It returns the recorder that they name, and whether
// the marker's category is on.
func (d *draft) apply(category marker.Category, options []MarkerOption) (r *Recorder, on bool) {
	var moved, async bool
	for i := range options {
		switch o := &options[i]; o.kind {
		case optionTo:
			r = o.recorder
		case optionCategory:
			category, moved = marker.Category(o.a), true
		case optionAt:
			d.head.Time, d.timed = o.a, true
		case optionBetween, optionSince:
			d.head.Kind, d.head.Time, d.head.End = record.KindInterval, o.a, o.b
			d.timed, d.untilNow = true, o.kind == optionSince
		case optionPhase:
			d.head.Kind = record.Kind(o.a)
		case optionThread:
			d.head.Thread, d.threaded = o.a, true
			d.texts.Set(record.TextTrack, o.text)
		case optionAsync:
			async = true
		case optionStackHere:
			d.stackHere = true
		case optionText:
			d.texts.Set(record.Text(o.a), o.text)
			d.stackHere = d.stackHere && record.Text(o.a) != record.TextStack
		}
	}
	if !category.Enabled() {
		return nil, false
	}
	if async {
		d.texts.SetAsync()
	}
	if moved {
		d.texts.SetCategory(category.Names())
	}
	return r, true
}

// recorderFrames is how many frames lie between complete and the program: the
// exported function, and two below it.
const recorderFrames = 3

// complete works out a marker from its options, and returns its recorder, or nil
// if it is not to be recorded.
func (d *draft) complete(ctx context.Context, t *markerType, name string, options []MarkerOption) *Recorder {
	d.head.Kind, d.head.Type = record.KindInstant, t.number
	d.texts.Set(record.TextName, name)
	r, on := d.apply(t.category, options)
	if !on {
		return nil
	}
	own, other := spanIn(ctx)
	if r = place(own, other, r, &d.head); r == nil {
		return nil
	}
	if d.stackHere {
		d.texts.Set(record.TextStack, captureStack(recorderFrames).symbols)
	}
	if r.config.filter != nil {
		redactTexts(&d.texts, r.config.filter)
	}
	d.now = clock.Now()
	if !d.timed {
		d.head.Time = d.now.Unix()
	}
	if d.untilNow {
		d.head.End = d.now.Unix()
	}
	if !d.threaded {
		d.head.Thread = proc.Goroutine()
	}
	return r
}

// leaveOpen makes the draft that of an interval which is begun. It keeps an end only if
// [Between] gave it, and zero stands for none.
func (d *draft) leaveOpen() {
	if d.untilNow {
		d.head.End = 0
	}
}
