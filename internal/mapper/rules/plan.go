package rules

import (
	"slices"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/marker"
)

// Labels are the texts that many markers have in common.
type Labels struct{ Name, Category, Subcategory, Type string }

// A Plan holds the rules that may apply to the markers with some labels.
type Plan struct {
	Labels
	steps []step
	// lastKeep is the index of the last rule that may undo a drop.
	lastKeep int
	// dropsAll is the verdict on every marker with these labels, if that is a drop.
	dropsAll Verdict
	// dropperUse is the use of the rule that gives that verdict.
	dropperUse *use
}

// A step is a rule that may apply.
type step struct {
	rule *Rule
	// index is the rule's place in its list.
	index int
	// matchesName says that the rule matches the name in the labels. If not, the
	// rule can only match a name that an earlier rule gave.
	matchesName bool
	// matchesAll says that the rule matches every marker with these labels.
	matchesAll bool
}

// Plan finds the rules that may apply to the markers with these labels.
func (list List) Plan(labels Labels) Plan {
	plan := Plan{Labels: labels}
	mayBeRenamed := false
	for i := range list {
		rule := &list[i]
		matchesName := rule.Match.Name.match(labels.Name)
		if !matchesName && !mayBeRenamed || !rule.Match.matchesKindOf(labels) {
			continue
		}
		matchesAll := matchesName && rule.Match.needsOnlyLabels()
		plan.steps = append(plan.steps, step{rule: rule, index: i, matchesName: matchesName, matchesAll: matchesAll})
		mayBeRenamed = mayBeRenamed || rule.Name != nil
		switch {
		case rule.Drop == nil:
		case !*rule.Drop:
			plan.lastKeep = i
			plan.dropsAll, plan.dropperUse = Verdict{}, nil
		case matchesAll && !plan.dropsAll.Dropped:
			plan.dropsAll, plan.dropperUse = Verdict{Dropped: true, DroppedBy: i}, rule.use
		}
	}
	return plan
}

// matchesKindOf checks the labels that no rule changes.
func (m *Match) matchesKindOf(labels Labels) bool {
	return m.Category.match(labels.Category) && m.Subcategory.match(labels.Subcategory) && m.Type.match(labels.Type)
}

func (m *Match) needsOnlyLabels() bool {
	return m.Instant == nil && m.ShorterThan == 0 && m.AtLeast == 0 && m.Fields == nil && m.Without == nil
}

// Empty reports whether no rule can apply.
func (p *Plan) Empty() bool { return len(p.steps) == 0 }

// DropsAll returns the verdict that drops every marker of the plan, if there is one.
// It is called for a marker, in place of [Draft.Apply].
func (p *Plan) DropsAll() (Verdict, bool) {
	p.dropperUse.noteMatch()
	return p.dropsAll, p.dropsAll.Dropped
}

// Schema returns a schema that describes the fields as the rules rename them. It
// is the given one if they rename none.
func (p *Plan) Schema(schema *marker.Schema) *marker.Schema {
	for _, step := range p.steps {
		schema = step.renameInSchema(schema)
	}
	return schema
}

// renameInSchema keeps the old keys too, unless every marker loses them.
func (s step) renameInSchema(schema *marker.Schema) *marker.Schema {
	isRenamed := func(f marker.Field) bool { return s.rule.Rename[attribute.Key(f.Key)] != "" }
	if schema == nil || !slices.ContainsFunc(schema.Fields, isRenamed) {
		return schema
	}
	renamed := &marker.Schema{Type: schema.Type}
	for _, field := range schema.Fields {
		if to, ok := s.rule.Rename[attribute.Key(field.Key)]; ok {
			if !s.matchesAll {
				renamed.Fields = append(renamed.Fields, field)
			}
			field.Key = string(to)
		}
		renamed.Fields = append(renamed.Fields, field)
	}
	return renamed
}
