package spanprofile

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/format/geckofile"
)

func (m *meta) copySpan(dst ptrace.Span, d *data) error {
	traceID, traceErr := parseTraceID(d.traceID)
	spanID, spanErr := parseSpanID(d.spanID)
	parentID, parentErr := parseSpanID(cmp.Or(d.parentID, "0000000000000000"))
	kind, kindErr := parseEnum(d.kind, geckofile.Kinds)
	status, statusErr := parseEnum(d.status, geckofile.Statuses)
	start, end := d.times()
	dst.SetTraceID(traceID)
	dst.SetSpanID(spanID)
	dst.SetParentSpanID(parentID)
	dst.SetName(d.name)
	dst.SetKind(ptrace.SpanKind(kind))
	dst.SetStartTimestamp(start)
	dst.SetEndTimestamp(end)
	dst.Status().SetCode(ptrace.StatusCode(status))
	dst.Status().SetMessage(d.statusMessage)
	dst.TraceState().FromRaw(d.traceState)
	dst.SetFlags(d.flags)
	dst.SetDroppedAttributesCount(d.droppedAttributes)
	dst.SetDroppedEventsCount(d.droppedEvents)
	dst.SetDroppedLinksCount(d.droppedLinks)
	for _, row := range d.links {
		if err := m.copyLink(dst.Links().AppendEmpty(), row); err != nil {
			return err
		}
	}
	return cmp.Or(m.copyAttributes(dst.Attributes(), d), inField("traceId", traceErr), inField("spanId", spanErr),
		inField("parentId", parentErr), inField("kind", kindErr), inField("status", statusErr))
}

// inField puts the name of a field before an error, unless that is nil.
func inField(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", name, err)
}

func (m *meta) copyEvent(dst ptrace.SpanEvent, d *data) error {
	time, _ := d.times()
	dst.SetTimestamp(time)
	dst.SetName(d.name)
	dst.SetDroppedAttributesCount(d.droppedAttributes)
	return m.copyAttributes(dst.Attributes(), d)
}

func (m *meta) copyLink(dst ptrace.SpanLink, row []scalar) error {
	if len(row) != 6 {
		return errors.New("a link does not have six columns")
	}
	traceID, traceErr := parseTraceID(row[0].text)
	spanID, spanErr := parseSpanID(row[1].text)
	attrs := pcommon.NewValueEmpty()
	if err := geckofile.ParseLiteral(attrs, row[2].text, m.limits.CheckDepth, m.countItem); err != nil {
		return err
	}
	if attrs.Type() != pcommon.ValueTypeMap {
		return errors.New("a link's attributes are not a map")
	}
	flags, flagsErr := parseCount(row[4].text)
	dropped, droppedErr := parseCount(row[5].text)
	dst.SetTraceID(traceID)
	dst.SetSpanID(spanID)
	attrs.Map().MoveTo(dst.Attributes())
	dst.TraceState().FromRaw(row[3].text)
	dst.SetFlags(flags)
	dst.SetDroppedAttributesCount(dropped)
	return inField("links", cmp.Or(traceErr, spanErr, flagsErr, droppedErr))
}

// times returns the exact times, or zeros if the marker's own times are exact.
func (d *data) times() (start, end pcommon.Timestamp) {
	if len(d.exactTimes) != 2 {
		return 0, 0
	}
	return pcommon.Timestamp(d.exactTimes[0]), pcommon.Timestamp(d.exactTimes[1])
}

func parseTraceID(text string) (id pcommon.TraceID, err error) {
	err = parseID(id[:], text)
	return id, err
}

func parseSpanID(text string) (id pcommon.SpanID, err error) {
	err = parseID(id[:], text)
	return id, err
}

func parseID(dst []byte, text string) error {
	if len(text) != 2*len(dst) {
		return fmt.Errorf("id %.40q has %d hex digits, want %d", text, len(text), 2*len(dst))
	}
	_, err := hex.Decode(dst, []byte(text))
	return err
}

func parseEnum(text string, names []string) (int32, error) {
	if i := slices.Index(names, text); i >= 0 {
		return int32(i), nil
	}
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return 0, fmt.Errorf("%.40q is unknown", text)
	}
	return int32(n), nil
}
