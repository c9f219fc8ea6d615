package spanprofile

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/geckofile"
)

// data is a marker's data. A span has an origin, and an event has none.
type data struct {
	Type              string              `json:"type"`
	Name              string              `json:"name"`
	Origin            *[2]int             `json:"origin"`
	TraceID           string              `json:"traceId"`
	SpanID            string              `json:"spanId"`
	ParentID          string              `json:"parentId"`
	Kind              string              `json:"kind"`
	Status            string              `json:"status"`
	StatusMessage     string              `json:"statusMessage"`
	TraceState        string              `json:"traceState"`
	Flags             uint32              `json:"flags"`
	DroppedAttributes uint32              `json:"droppedAttributes"`
	DroppedEvents     uint32              `json:"droppedEvents"`
	DroppedLinks      uint32              `json:"droppedLinks"`
	ExactTimes        *[2]string          `json:"exactTimes"`
	Rows              [][2]jsontext.Value `json:"attributes"`
	Slots             []geckofile.Slot    `json:"slots"`
	Links             [][6]string         `json:"links"`
	Color             string              `json:"color"`

	Typed map[string]jsontext.Value `json:",embed"`
}

func decodeData(text []byte) (*data, error) {
	d := &data{}
	return d, json.Unmarshal(text, d, jsontext.AllowInvalidUTF8(true))
}

func (m *meta) copySpan(dst ptrace.Span, d *data) error {
	traceID, traceErr := parseTraceID(d.TraceID)
	spanID, spanErr := parseSpanID(d.SpanID)
	parentID, parentErr := parseSpanID(cmp.Or(d.ParentID, "0000000000000000"))
	kind, kindErr := parseEnum(d.Kind, geckofile.Kinds)
	status, statusErr := parseEnum(d.Status, geckofile.Statuses)
	start, end, timeErr := d.exactTimes()
	dst.SetTraceID(traceID)
	dst.SetSpanID(spanID)
	dst.SetParentSpanID(parentID)
	dst.SetName(d.Name)
	dst.SetKind(ptrace.SpanKind(kind))
	dst.SetStartTimestamp(start)
	dst.SetEndTimestamp(end)
	dst.Status().SetCode(ptrace.StatusCode(status))
	dst.Status().SetMessage(d.StatusMessage)
	dst.TraceState().FromRaw(d.TraceState)
	dst.SetFlags(d.Flags)
	dst.SetDroppedAttributesCount(d.DroppedAttributes)
	dst.SetDroppedEventsCount(d.DroppedEvents)
	dst.SetDroppedLinksCount(d.DroppedLinks)
	for _, row := range d.Links {
		if err := m.copyLink(dst.Links().AppendEmpty(), row); err != nil {
			return err
		}
	}
	return cmp.Or(m.copyAttributes(dst.Attributes(), d), traceErr, spanErr, parentErr, kindErr, statusErr, timeErr)
}

func (m *meta) copyEvent(dst ptrace.SpanEvent, d *data) error {
	time, _, err := d.exactTimes()
	dst.SetTimestamp(time)
	dst.SetName(d.Name)
	dst.SetDroppedAttributesCount(d.DroppedAttributes)
	return cmp.Or(m.copyAttributes(dst.Attributes(), d), err)
}

func (m *meta) copyLink(dst ptrace.SpanLink, row [6]string) error {
	traceID, traceErr := parseTraceID(row[0])
	spanID, spanErr := parseSpanID(row[1])
	attrs := pcommon.NewValueEmpty()
	if err := geckofile.ParseLiteral(attrs, row[2], m.limits.CheckDepth); err != nil {
		return err
	}
	if attrs.Type() != pcommon.ValueTypeMap {
		return errors.New("a link's attributes are not a map")
	}
	flags, flagsErr := parseCount(row[4])
	dropped, droppedErr := parseCount(row[5])
	dst.SetTraceID(traceID)
	dst.SetSpanID(spanID)
	attrs.Map().MoveTo(dst.Attributes())
	dst.TraceState().FromRaw(row[3])
	dst.SetFlags(flags)
	dst.SetDroppedAttributesCount(dropped)
	return cmp.Or(traceErr, spanErr, flagsErr, droppedErr)
}

func (d *data) exactTimes() (start, end pcommon.Timestamp, err error) {
	if d.ExactTimes == nil {
		return 0, 0, nil
	}
	s, startErr := strconv.ParseUint(d.ExactTimes[0], 10, 64)
	e, endErr := strconv.ParseUint(d.ExactTimes[1], 10, 64)
	return pcommon.Timestamp(s), pcommon.Timestamp(e), cmp.Or(startErr, endErr)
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
	return int32(n), err
}

// parseMillis returns NaN for anything but a number.
func parseMillis(text jsontext.Value) float64 {
	millis, err := strconv.ParseFloat(string(text), 64)
	if err != nil {
		return math.NaN()
	}
	return millis
}
