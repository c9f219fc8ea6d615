package recording

import (
	"bytes"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/replay"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// An itemCounter holds the records of a recording to [format.Limits.MaxItems], before
// any is decoded.
type itemCounter struct {
	limits  format.Limits
	counted wire.Items
	// longMarkers wait for the run's dictionary, which says where their attributes are.
	longMarkers []record.Marker
	// size is that of the recording, and unpacked that of its packs' content so far.
	size, unpacked int64
}

// longMarkerBytes is the size from which a marker is worth reading twice.
const longMarkerBytes = 1 << 10

// index is [replay.Index] for a run that is within the limit.
func (c *itemCounter) index(scanned *ring.Run, reportDamage func(string)) (*replay.Run, error) {
	c.longMarkers = nil
	for _, payload := range scanned.Definitions {
		c.count(payload)
	}
	for _, rec := range scanned.Open {
		c.count(rec.Payload)
		if pack, isPack := record.AsPack(rec.Payload); isPack {
			c.unpacked += pack.Size()
		}
	}
	if err := c.checkUnpacked(); err != nil {
		return nil, err
	}
	scanned.Visit(func(rec ring.Record) { c.count(rec.Payload) })
	if err := c.limits.CheckEncoded(c.counted); err != nil {
		return nil, err
	}
	run := replay.Index(scanned, reportDamage)
	for _, rec := range run.Packed {
		c.count(rec.Payload)
	}
	for _, m := range c.longMarkers {
		c.add(wire.SpanMessage, run.Dictionary.EncodedAttributes(m))
	}
	return run, c.limits.CheckEncoded(c.counted)
}

func (c *itemCounter) checkUnpacked() error {
	if c.unpacked == 0 {
		return nil
	}
	return c.limits.CheckSize(c.size, c.unpacked)
}

// add counts encoded OTLP. Of a malformed part it assumes the worst, an item in two bytes.
func (c *itemCounter) add(m *wire.Message, message []byte) {
	c.counted.Uncounted = 0
	c.counted.Add(m, message)
	c.counted.Most = max(c.counted.Most, c.counted.Uncounted/2)
}

func (c *itemCounter) count(payload []byte) {
	payload = record.EntryOf(payload, record.Place{}).Payload
	if span, ok := record.AsSpan(payload); ok {
		c.add(wire.SpanMessage, span.Message())
		return
	}
	if m, ok := record.AsMarker(payload); ok {
		if len(m) >= longMarkerBytes {
			c.longMarkers = append(c.longMarkers, m)
		}
		return
	}
	content, ok := record.DefinitionContent(payload)
	if !ok {
		c.counted.Empty++
		return
	}
	switch record.KindOf(payload) {
	case record.KindResource:
		c.add(wire.ResourceSpansMessage, content)
	case record.KindScope:
		c.add(wire.ScopeSpansMessage, content)
	case record.KindType:
		// It is JSON, in which a comma follows each item of a list but the last.
		c.counted.Most = max(c.counted.Most, bytes.Count(content, []byte(",")))
	case record.KindStacks:
		// It is JSON too, with an object for each group of goroutines and each frame.
		c.counted.Most = max(c.counted.Most, bytes.Count(content, []byte("{")))
	default:
	}
}
