package firefox

import (
	"bytes"
	"math"

	"github.com/spanmark/spanmark/internal/format/jsonstream"
)

// rawStack reads the stack of a raw marker, which is a thread with one sample.
// These are a quarter of a profile, and all alike up to the stack's index. So
// one is walked only if it begins otherwise than the last.
func (p *parser) rawStack() float64 {
	text := p.json.Raw()
	if stack := p.stackAfterOpening(text); !math.IsNaN(stack) {
		return stack
	}
	d := jsonstream.NewDocument(bytes.NewBuffer(text), p.limits)
	sample := readFirstSample(d)
	p.json.Stop(d.Err())
	p.stackOpening = nil
	if sample.stackOffset > 0 {
		p.stackOpening = bytes.Clone(text[:sample.stackOffset])
	}
	return sample.cells.at(sample.stackPlace)
}

// stackAfterOpening returns the index in a raw stack that begins as the last one
// did, and otherwise NaN.
func (p *parser) stackAfterOpening(text []byte) float64 {
	rest, alike := bytes.CutPrefix(text, p.stackOpening)
	if !alike || p.stackOpening == nil {
		return math.NaN()
	}
	end := bytes.IndexAny(rest, ",]")
	if end <= 0 {
		return math.NaN()
	}
	return jsonstream.ParseNumber(rest[:end])
}

// A firstSample is the first row of a raw thread's samples.
type firstSample struct {
	cells column
	// stackPlace says which cell is the stack.
	stackPlace float64
	// stackOffset is where that cell begins, if the text before it is enough to
	// tell that it is the stack. Otherwise it is 0.
	stackOffset int64
}

// readFirstSample reads a raw thread.
func readFirstSample(d *jsonstream.Decoder) firstSample {
	sample := firstSample{stackPlace: math.NaN()}
	for key := range d.Object() {
		if string(key) != "samples" {
			d.Skip()
			continue
		}
		for key := range d.Object() {
			switch string(key) {
			case "schema":
				sample.stackPlace = numberNamed(d, "stack")
			case "data":
				sample.readRows(d)
			default:
				d.Skip()
			}
		}
	}
	return sample
}

// readRows keeps the first of a table's rows, and skips the others.
func (s *firstSample) readRows(d *jsonstream.Decoder) {
	for range d.Array() {
		if s.cells != nil {
			d.Skip()
			continue
		}
		s.cells = column{}
		for range d.Array() {
			if len(s.cells) == 0 && s.stackPlace == 0 {
				s.stackOffset = d.Offset()
			}
			s.cells = append(s.cells, d.Number())
		}
	}
}
