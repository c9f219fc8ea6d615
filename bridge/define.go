package bridge

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/instrumentation"

	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/internal/recorder/payload"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/marker"
)

// A Type records markers whose fields are those of the struct T. Its methods
// may be called concurrently, with or without a recorder.
type Type[T any] struct {
	markerType
	err error
}

// markerType is the part of a Type that does not depend on T.
type markerType struct {
	plan     payload.Plan
	number   uint16
	category marker.Category
	// scope is that of the spans of [Type.Start].
	scope instrumentation.Scope
}

// Define makes a marker type of the struct T. Call it once for a type, as the
// value of a package variable.
//
// A field can be a string, a bool, an integer, a float, a []byte, a
// [time.Duration], a [time.Time], an [Entity], or a struct of those, whose
// fields get dotted keys. Its tag gives the attribute's key, which defaults to
// the field's name, and then any of these:
//
//	label                     show the value beside the marker's name
//	title=TEXT                name the field in a tooltip
//	url, file-path            say what a string is
//	bytes, percentage, duration, milliseconds, seconds
//	                          say what a number is; 1 is 100%, a duration is in nanoseconds
//	graph, graph=filled, graph=bar
//	                          draw a number as a track
//
// The tag marker:"-" leaves a field out. Any other field or tag that is not
// supported is an error that names it. Define gives that to [otel.Handle] and to
// [Type.Err], and the type records its other fields.
func Define[T any](name string, category marker.Category) *Type[T] {
	t := new(Type[T])
	plan, err := payload.NewPlan(reflect.TypeFor[T](), reflect.TypeFor[Entity]())
	schema := &marker.Schema{Type: name, Fields: plan.Fields}
	if tooMany := t.define(name, category, plan, schema); tooMany != nil {
		t.number = untyped.number // This also has untyped defined before any such type.
		err = errors.Join(err, tooMany)
	}
	if err != nil {
		t.err = fmt.Errorf("spanmark: marker type %q: %w", name, err)
		otel.Handle(t.err)
	}
	return t
}

func (t *markerType) define(name string, category marker.Category, plan *payload.Plan, schema *marker.Schema) error {
	return t.register(record.Type{Name: name, Schema: schema}, category, plan)
}

// register completes a definition with a category and a plan, and gives it to every recorder.
func (t *markerType) register(definition record.Type, category marker.Category, plan *payload.Plan) error {
	definition.Storage = plan.Storage
	definition.Category, definition.Subcategory = category.Names()
	number, ok := registry.addType(definition)
	if t.category = category; !ok {
		return errors.New("a process has at most 65,536 marker types; use Named for names that are made at run time")
	}
	t.plan, t.number = *plan, number
	if schema := definition.Schema; schema != nil {
		t.scope = instrumentation.Scope{Name: schema.Type, Attributes: attribute.NewSet(mapper.SchemaAttribute(schema))}
	}
	return nil
}

// Err returns what [Define] found wrong with T, or nil.
func (t *Type[T]) Err() error { return t.err }

// Enabled reports whether the type's category is on. Ask it before fields that
// are costly to compute.
func (t *Type[T]) Enabled() bool { return markersCompiled && t.category.Enabled() }

// Instant records a point in time. Timing options other than [At] give it only
// their first time.
func (t *Type[T]) Instant(ctx context.Context, fields T, options ...MarkerOption) {
	if markersCompiled {
		t.instant(ctx, payload.Of(&fields), options)
	}
}

// Mark records a marker whose timing the options give: [Between], [Since],
// [AsStart] or [AsEnd]. Without any of those it is an instant.
func (t *Type[T]) Mark(ctx context.Context, fields T, options ...MarkerOption) {
	if markersCompiled {
		t.mark(ctx, "", payload.Of(&fields), options)
	}
}

// Begin starts an interval, without allocation. It shows in snapshots and after
// a crash until it is ended. Markers that its goroutine records meanwhile, under
// the same span, nest in it.
func (t *Type[T]) Begin(ctx context.Context, fields T, options ...MarkerOption) Interval[T] {
	if markersCompiled {
		return Interval[T]{t.begin(ctx, "", payload.Of(&fields), options)}
	}
	return Interval[T]{}
}

// Start starts an interval that is also a span, and returns a context with it.
// So spans nest under it as well as markers, on any goroutine. It is sampled like
// a span and costs more than one, and its own parent is always the span in ctx.
func (t *Type[T]) Start(ctx context.Context, fields T, options ...MarkerOption) (context.Context, Interval[T]) {
	if !markersCompiled {
		return ctx, Interval[T]{}
	}
	ctx, open := t.start(ctx, payload.Of(&fields), options)
	return ctx, Interval[T]{open}
}

// An Interval is a marker that has begun. The zero value is one that is not
// recorded. Any goroutine may end it, and ending it again does nothing.
type Interval[T any] struct{ open openInterval }

// End ends the interval now.
func (i Interval[T]) End() {
	if markersCompiled && i.open.markerType != nil {
		i.open.end(nil)
	}
}

// EndWith ends the interval now, with what was learned meanwhile: each field
// that is not zero replaces the one that it began with.
func (i Interval[T]) EndWith(fields T) {
	if markersCompiled && i.open.markerType != nil {
		value := payload.Of(&fields)
		i.open.end(&value)
	}
}
