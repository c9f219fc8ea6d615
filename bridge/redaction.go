package bridge

import (
	"hash/maphash"
	"strconv"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"

	"github.com/spanmark/spanmark/internal/otlp/redact"
	"github.com/spanmark/spanmark/internal/recorder/payload"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/marker"
)

// WithRedaction replaces the values of some attributes by "REDACTED" before they reach
// the buffer. So no export, snapshot, mapped file or span processor has them.
//
// In a pattern, * matches any text, and case does not matter, as in the command's
// --redact. It covers the attributes of spans, events, links, scopes and the resource,
// the members of maps, and the fields of markers. It can be given more than once.
//
// The patterns in SPANMARK_REDACT, with commas between them, are added to these. So neither
// the program nor its operator can reveal what the other hides.
func WithRedaction(keys ...string) Option {
	return func(c *config) { c.redacted = append(c.redacted, keys...) }
}

func redactResource(r *resource.Resource, filter *redact.Filter) *resource.Resource {
	if filter == nil {
		return r
	}
	return resource.NewWithAttributes(r.SchemaURL(), filter.Attributes(r.Attributes())...)
}

func redactSet(set attribute.Set, filter *redact.Filter) attribute.Set {
	if filter == nil {
		return set
	}
	return attribute.NewSet(filter.Attributes(set.ToSlice())...)
}

// pairingSeed makes the digest of a key useless outside the process.
var pairingSeed = maphash.MakeSeed()

// redactTexts hides the texts of a marker that become attributes. A key becomes a digest,
// by which the halves of an interval still pair.
func redactTexts(texts *record.Texts, filter *redact.Filter) {
	if texts.Get(record.TextWindow) != "" && filter.Hides(marker.KeyWindow) {
		texts.Set(record.TextWindow, redact.Text)
	}
	if texts.Get(record.TextTrack) != "" && filter.Hides(marker.KeyThreadName) {
		texts.Set(record.TextTrack, redact.Text)
	}
	if key := texts.Get(record.TextKey); key != "" && filter.Hides(marker.KeyPair) {
		texts.Set(record.TextKey, redact.Text+"-"+strconv.FormatUint(maphash.String(pairingSeed, key), 16))
	}
	if filter.Hides(marker.KeyStack) {
		texts.Set(record.TextStack, "")
	}
}

// putFields writes fields at the end of a record, from an offset on, and returns the
// record without the values that the recorder hides.
func (t *markerType) putFields(r *Recorder, buf []byte, start int, fields payload.Value) []byte {
	t.plan.Put(buf[start:], fields)
	if r.redactsFields.Load() {
		return buf[:start+r.dictionary.BlankFields(t.number, buf[start:])]
	}
	return buf
}
