package input

import (
	"math/rand/v2"

	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// A plan says what a [survey] does with each field of one type of message. It is
// indexed by tag, and derived from the schema once, so that the walk decides little.
type plan [256]step

// A step is what a survey does with one field.
type step struct {
	action action
	// always says that the field counts even at its default: it is an element of a
	// list, or it gives a value its type.
	always bool
	// once is the field's bit among those that its message may have only once. It
	// is zero for a repeated field. The fields of an AnyValue share one bit.
	once uint32
	// weight sets the field's digest apart from those of the other fields. It is
	// zero for a field that makes no difference to what a span is.
	weight uint64
	// inner is the plan of a field that is a message.
	inner *plan
}

type action uint8

const (
	unknownField action = iota
	attributeField
	messageField
	// orderedField is a link or an array's element, whose place counts. That of an
	// event does not, since Jaeger changes it.
	orderedField
	textField
	bytesField
	idField
	fixedField
	varintField
	flagsField
)

var actions = map[wire.Kind]action{
	wire.KindMessage: messageField,
	wire.KindString:  textField,
	wire.KindBytes:   bytesField,
	wire.KindTraceID: idField,
	wire.KindSpanID:  idField,
	wire.KindTime:    fixedField,
	wire.KindDouble:  fixedField,
	wire.KindBool:    varintField,
	wire.KindInt:     varintField,
	wire.KindCount:   varintField,
	wire.KindEnum:    varintField,
	wire.KindFlags:   flagsField,
}

// A planner makes each plan once, since messages hold each other.
type planner map[*wire.Message]*plan

func (all planner) plan(m *wire.Message) *plan {
	if all[m] != nil {
		return all[m]
	}
	p := new(plan)
	all[m] = p
	for i, member := range m.Members {
		s := step{action: actions[member.Kind], always: member.Repeated, weight: rand.Uint64() | 1}
		switch {
		case m == wire.AnyValueMessage:
			s.always, s.once = true, 1
		case !member.Repeated:
			s.once = 1 << i
		}
		switch member.Message {
		case wire.KeyValueMessage:
			s.action = attributeField
		case wire.LinkMessage, wire.AnyValueMessage:
			s.action = orderedField
		}
		if member.Message != nil {
			s.inner = all.plan(member.Message)
		}
		// A backend may lose the entities of a resource, and the counts of what a
		// resource or a scope has dropped.
		if m == wire.ResourceMessage || m == wire.ScopeMessage && member.Kind == wire.KindCount {
			s.weight = 0
		}
		p[member.Tag] = s
	}
	return p
}
