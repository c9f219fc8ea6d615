package firefox

import (
	"cmp"
	"slices"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/marker"
)

var messageSchema = &marker.Schema{Type: "IPC", Fields: []marker.Field{
	{Key: "messageType", Label: "Message", Format: marker.FormatString},
	{Key: "otherPid", Label: "Other process", Format: marker.FormatString},
	{Key: "messageSeqno", Label: "Sequence number", Format: marker.FormatInteger},
	{Key: transferKeys[transferStarted], Label: "Transfer started", Format: marker.FormatTime},
	{Key: transferKeys[transferEnded], Label: "Transfer ended", Format: marker.FormatTime},
	{Key: transferKeys[transferReceived], Label: "Transfer received", Format: marker.FormatTime},
}}

// The points that an IPC message passes. Each is an instant, if its thread was profiled.
const (
	sent = iota
	transferStarted
	transferEnded
	transferReceived
	received
	messagePoints
)

var transferKeys = [messagePoints]string{
	transferStarted:  "firefox.ipc.transfer_started",
	transferEnded:    "firefox.ipc.transfer_ended",
	transferReceived: "firefox.ipc.transfer_received",
}

type messageKey struct {
	from, to, typ string
	seqno         float64
}

type message [messagePoints]struct {
	*event
	track *track
}

// relateMessages gathers the points of each IPC message.
func (t *timeline) relateMessages() {
	byKey := map[messageKey]*message{}
	var inOrder []*message
	for _, tr := range t.tracks {
		for e := range t.ofType(tr, messageSchema) {
			key, point := t.messagePoint(tr, e.payload)
			m := byKey[key]
			if m == nil {
				m = new(message)
				byKey[key], inOrder = m, append(inOrder, m)
			}
			// Two channels between the same processes can use one key. The later stays an instant.
			if m[point].event == nil {
				m[point].event, m[point].track = e, tr
			}
		}
	}
	for _, m := range inOrder {
		t.joinMessage(m)
	}
}

func (t *timeline) messagePoint(tr *track, pl *payload) (messageKey, int) {
	key := messageKey{tr.pid, t.textIn(pl, "otherPid"), t.textIn(pl, "messageType"), t.numberIn(pl, "messageSeqno")}
	phase := t.textIn(pl, "phase")
	if t.textIn(pl, "direction") != "sending" {
		key.from, key.to = key.to, key.from
		if phase == "transferEnd" {
			return key, transferReceived
		}
		return key, received
	}
	switch phase {
	case "transferStart":
		return key, transferStarted
	case "transferEnd":
		return key, transferEnded
	default:
		return key, sent
	}
}

// joinMessage leaves a marker at each end of a message, lasting from the first
// point known to the last, and links the receiver's to the sender's. Where an
// end is missing, the threads that carried the message keep a marker too. The
// other points become fields.
func (t *timeline) joinMessage(m *message) {
	whole := m[sent].event != nil && m[received].event != nil
	kept, tracks := make([]*event, 0, messagePoints), make([]*track, 0, messagePoints)
	times, fields := make([]int64, 0, messagePoints), make([]attribute.KeyValue, 0, messagePoints)
	for _, point := range [...]int{sent, received, transferStarted, transferEnded, transferReceived} {
		p := m[point]
		if p.event == nil {
			continue
		}
		times = append(times, p.start)
		if key := transferKeys[point]; key != "" {
			fields = append(fields, attribute.Int64(key, t.origin+p.start))
			p.absorbed = whole || slices.Contains(tracks, p.track)
		}
		if !p.absorbed {
			kept, tracks = append(kept, p.event), append(tracks, p.track)
		}
	}
	start, end := slices.Min(times), slices.Max(times)
	for _, e := range kept {
		if start < end {
			e.phase, e.start, e.end = marker.Interval, start, end
		}
		e.add(fields...)
	}
	if whole {
		t.link(m[received].event, m[sent].event, messageLink)
	}
}

// appendMessageFields appends the fields that processing keeps, in one order and form.
func (t *timeline) appendMessageFields(dst []attribute.KeyValue, pl *payload) []attribute.KeyValue {
	dst = append(dst, attribute.String("otherPid", t.textIn(pl, "otherPid")))
	for _, key := range [...]string{"messageType", "messageSeqno", "side", "direction", "phase", "sync", "threadId"} {
		if f, ok := t.find(pl, key); ok {
			dst = append(dst, attribute.KeyValue{Key: attribute.Key(key), Value: t.valueOf(f)})
		}
	}
	return dst
}

// A flowStep is a marker's part in a flow.
type flowStep struct {
	event *event
	start int64
	// order breaks ties, and flow numbers the flow's id.
	order, flow int32
	last        bool
}

// relateFlows links each marker of a flow to the one before it. Flow ids are
// addresses, so one that was terminated may come again as another flow.
func (t *timeline) relateFlows() {
	n := 0
	for _, tr := range t.tracks {
		for i := range tr.events {
			if t.types[tr.events[i].typ].hasFlows {
				n++
			}
		}
	}
	steps, flows := make([]flowStep, 0, n), make(map[string]int32, n/2)
	for _, tr := range t.tracks {
		steps = t.appendFlowSteps(steps, tr, flows)
	}
	slices.SortFunc(steps, func(a, b flowStep) int {
		if a.start != b.start {
			return cmp.Compare(a.start, b.start)
		}
		return cmp.Compare(a.order, b.order)
	})
	latest := make([]*event, len(flows))
	for _, s := range steps {
		// An end is the same span as its start, which has joined the flow already.
		if s.event.phase != marker.End {
			if before := latest[s.flow]; before != nil && before != s.event {
				t.link(s.event, before, flowLink)
			}
			latest[s.flow] = s.event
		}
		if s.last {
			latest[s.flow] = nil
		}
	}
}

func (t *timeline) appendFlowSteps(steps []flowStep, tr *track, flows map[string]int32) []flowStep {
	for i := range tr.events {
		e := &tr.events[i]
		typ := t.types[e.typ]
		if !typ.hasFlows {
			continue
		}
		for _, f := range e.payload.fields {
			enc := typ.encodings[f.key]
			id, ok := at(tr.strings, f.value)
			if !ok || f.kind != numberField || enc != flowID && enc != terminatingFlowID {
				continue
			}
			flow, seen := flows[id]
			if !seen {
				flow = int32(len(flows))
				flows[id] = flow
			}
			steps = append(steps, flowStep{e, e.start, int32(len(steps)), flow, enc == terminatingFlowID})
		}
	}
	return steps
}
