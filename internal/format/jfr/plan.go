package jfr

import (
	"cmp"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/marker"
)

// A plan says how the events of one type become markers.
type plan struct {
	name, category, subcategory string
	schema                      *marker.Schema
	gc                          gcRole
	isSample                    bool
	// hasDuration says that the start time is followed by a duration. Then come nodes.
	hasDuration bool
	nodes       []node
	// spare is how many more nested nodes the plan may have.
	spare int
}

// A node says how one field becomes attributes.
type node struct {
	field *field
	key   attribute.Key
	role  role
	// children are the nodes of a structure's fields.
	children []node
	// constants holds what each constant that the field has named expands to.
	constants map[uint64][]attribute.KeyValue
}

type role uint8

const (
	rolePrimitive role = iota
	roleStruct
	// roleOmitted is a structure that lies too deep.
	roleOmitted
	// These two are the marker's own, and become no attribute.
	roleOwnThread
	roleOwnStack
	// These read better as a name than as a tree of structures.
	roleThread
	roleLoader
	roleClass
	roleMethod
	roleStack
)

var namedRoles = map[string]role{
	"java.lang.Thread":      roleThread,
	"jdk.types.ClassLoader": roleLoader,
	"java.lang.Class":       roleClass,
	"jdk.types.Method":      roleMethod,
	"jdk.types.StackTrace":  roleStack,
}

// Types can refer to themselves, as the chain of references to a leaked object
// does, so a plan is bounded in depth and size.
const (
	maxPlanDepth = 8
	maxPlanNodes = 512
)

// graphs are the fields that a profile draws as tracks, by type and key.
var graphs = map[[2]string]marker.Graph{
	{"jdk.GCHeapSummary", "heapUsed"}: marker.GraphFilled,
	{"jdk.CPULoad", "jvmUser"}:        marker.GraphLine,
	{"jdk.CPULoad", "jvmSystem"}:      marker.GraphLine,
}

func (d *decoder) newPlan(t *class) *plan {
	p := &plan{
		name: cmp.Or(t.label, t.name), category: "Java", schema: &marker.Schema{Type: t.name},
		gc: gcRoleOf(t), isSample: t.name == typeSample, spare: maxPlanNodes,
	}
	if len(t.categories) > 0 && d.build(textSize(t.categories...)) {
		p.category, p.subcategory = t.categories[0], strings.Join(t.categories[1:], " / ")
	}
	fields := t.fields[1:]
	p.hasDuration = len(fields) > 0 && fields[0].name == "duration" && fields[0].isLong()
	if p.hasDuration {
		fields = fields[1:]
	}
	hasThread := false
	for i := range fields {
		f := &fields[i]
		namesOwnThread := f.name == "eventThread" || f.name == "sampledThread"
		switch role := namedRoles[f.class.name]; {
		case f.pooled && !f.array && role == roleThread && !hasThread && namesOwnThread:
			hasThread = true
			p.nodes = append(p.nodes, node{field: f, role: roleOwnThread})
		case f.pooled && !f.array && role == roleStack && f.name == "stackTrace":
			p.nodes = append(p.nodes, node{field: f, role: roleOwnStack})
		default:
			p.nodes = append(p.nodes, d.newNode(p, f, f.name, cmp.Or(f.label, f.name), 0))
		}
	}
	if p.isSample {
		p.schema.Fields = append(p.schema.Fields, sampleFields...)
	}
	p.schema = d.schemas.share(p.schema)
	return p
}

func textSize(parts ...string) int {
	n := 0
	for _, s := range parts {
		n += len(s)
	}
	return n
}

func (d *decoder) newNode(p *plan, f *field, key, label string, depth int) node {
	const nodeSize = 128
	n := node{field: f, key: attribute.Key(key)}
	graph := graphs[[2]string{p.schema.Type, key}]
	shown := marker.Field{Key: key, Label: label, Format: formatOf(f.class.kind, f.unit), Graph: graph}
	role, named := namedRoles[f.class.name]
	switch {
	case !d.build(nodeSize + textSize(key, label)):
		n.role = roleOmitted
		return n
	case named && f.pooled:
		n.role = role
		if role == roleThread || role == roleLoader {
			shown.Format = marker.FormatEntity
		}
	case f.class.kind != kindStruct:
	case depth == maxPlanDepth || len(f.class.fields) > p.spare:
		n.role = roleOmitted
		return n
	default:
		n.role = roleStruct
		described := len(p.schema.Fields)
		n.children = d.newChildren(p, f, key, label, depth)
		if !f.array {
			return n
		}
		p.schema.Fields = p.schema.Fields[:described]
	}
	if f.array {
		shown.Format = marker.FormatString
	}
	p.schema.Fields = append(p.schema.Fields, shown)
	return n
}

// newChildren gives the fields of a structure dotted keys. In an array each
// structure becomes a map, whose keys start afresh.
func (d *decoder) newChildren(p *plan, f *field, key, label string, depth int) []node {
	t := f.class
	p.spare -= len(t.fields)
	children := make([]node, len(t.fields))
	for i := range t.fields {
		member := &t.fields[i]
		switch {
		case t.simple || d.err != nil:
			children[i] = d.newNode(p, member, key, label, depth+1)
		case f.array:
			children[i] = d.newNode(p, member, member.name, "", depth+1)
		default:
			memberLabel := label + ": " + cmp.Or(member.label, member.name)
			children[i] = d.newNode(p, member, key+"."+member.name, memberLabel, depth+1)
		}
	}
	return children
}

// schemas holds the latest schema of each type, so that chunks share it.
type schemas map[string]*marker.Schema

func (s schemas) share(schema *marker.Schema) *marker.Schema {
	if known := s[schema.Type]; known != nil && slices.Equal(known.Fields, schema.Fields) {
		return known
	}
	s[schema.Type] = schema
	return schema
}
