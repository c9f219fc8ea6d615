// Package payload derives a marker type from a struct: its schema, and a plan
// that writes a value's fields without reflection or allocation.
package payload

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/marker"
)

// A Plan says how the fields of one struct type are stored.
type Plan struct {
	// Fields and Storage are the parts of a [record.Type].
	Fields  []marker.Field
	Storage string

	steps []step
	// sized are the steps whose size depends on the value.
	sized []step
	fixed int
}

// A step is one field.
type step struct {
	kind   reflect.Kind // Struct stands for time.Time, and Slice for []byte.
	offset uintptr
	index  []int
	// unexported says that the field, or a struct around it, is.
	unexported bool
	// sized says that it is a string or bytes, and word that it is 8 bytes to store as they are.
	sized, word bool
}

// maxFields bounds a type, at the SDK's default limit on attributes.
const maxFields = 128

// NewPlan plans a struct type. entity is the struct whose one field is an
// entity's id. If the error is not nil, it names the fields that the plan leaves out.
func NewPlan(t, entity reflect.Type) (*Plan, error) {
	p := planner{Plan: new(Plan), entity: entity}
	if t.Kind() != reflect.Struct || t == timeType || t == entity {
		return p.Plan, fmt.Errorf("%v is not a struct of fields", t)
	}
	p.addStruct(t, "", "", step{})
	return p.Plan, errors.Join(p.errs...)
}

var (
	timeType     = reflect.TypeFor[time.Time]()
	durationType = reflect.TypeFor[time.Duration]()
)

type planner struct {
	*Plan
	entity reflect.Type
	errs   []error
}

func (p *planner) addStruct(t reflect.Type, keyPrefix, namePrefix string, outer step) {
	for i := range t.NumField() {
		f := t.Field(i)
		tag := f.Tag.Get("marker")
		if tag == "-" || f.Name == "_" {
			continue
		}
		key, options, _ := strings.Cut(tag, ",")
		flat := key == "" && f.Anonymous
		if key == "" {
			key = f.Name
		}
		s := step{
			kind: f.Type.Kind(), offset: outer.offset + f.Offset, index: append(slices.Clip(outer.index), i),
			unexported: outer.unexported || !f.IsExported() && !f.Anonymous,
		}
		switch {
		case s.kind != reflect.Struct || f.Type == timeType || f.Type == p.entity:
			if err := p.addField(f, keyPrefix+key, options, s); err != nil {
				p.errs = append(p.errs, fmt.Errorf("field %s%s: %w", namePrefix, f.Name, err))
			}
		case flat:
			p.addStruct(f.Type, keyPrefix, namePrefix+f.Name+".", s)
		default:
			p.addStruct(f.Type, keyPrefix+key+".", namePrefix+f.Name+".", s)
		}
	}
}

func (p *planner) addField(f reflect.StructField, key, options string, s step) error {
	storage, format, ok := p.classify(f.Type)
	switch {
	case !ok:
		return fmt.Errorf(`type %v is not supported; `+
			`use a string, a number, a bool, []byte, a time or an entity, or tag it marker:"-"`, f.Type)
	case slices.ContainsFunc(p.Fields, func(have marker.Field) bool { return have.Key == key }):
		return fmt.Errorf("another field has the key %q", key)
	case f.Type == timeType && s.unexported:
		return errors.New("a time.Time must be exported")
	case len(p.Fields) == maxFields:
		return fmt.Errorf("a marker type has at most %d fields", maxFields)
	}
	field := marker.Field{Key: key, Format: format}
	for option := range strings.SplitSeq(options, ",") {
		if err := applyOption(&field, storage, option); err != nil {
			return err
		}
	}
	if storage == record.StoreEntity {
		s.kind, s.index = reflect.Int64, append(s.index, 0)
	}
	s.sized = storage == record.StoreString || storage == record.StoreBytes
	s.word = !s.sized && f.Type.Size() == 8
	p.Fields, p.Storage, p.steps = append(p.Fields, field), p.Storage+string(storage), append(p.steps, s)
	if s.sized {
		p.sized, p.fixed = append(p.sized, s), p.fixed+4
	} else {
		p.fixed += 8
	}
	return nil
}

func (p *planner) classify(t reflect.Type) (storage byte, format marker.Format, ok bool) {
	switch kind := t.Kind(); {
	case t == p.entity:
		return record.StoreEntity, marker.FormatEntity, true
	case t == timeType:
		return record.StoreInt, marker.FormatTime, true
	case t == durationType:
		return record.StoreInt, marker.FormatDuration, true
	case kind == reflect.String:
		return record.StoreString, marker.FormatString, true
	case kind == reflect.Bool:
		return record.StoreBool, marker.FormatString, true
	case kind >= reflect.Int && kind <= reflect.Int64:
		return record.StoreInt, marker.FormatInteger, true
	case kind >= reflect.Uint && kind <= reflect.Uint64:
		return record.StoreUint, marker.FormatInteger, true
	case kind == reflect.Float32 || kind == reflect.Float64:
		return record.StoreFloat, marker.FormatDecimal, true
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return record.StoreBytes, marker.FormatString, true
	}
	return 0, "", false
}

var (
	textFormats   = []marker.Format{marker.FormatURL, marker.FormatFilePath}
	numberFormats = []marker.Format{
		marker.FormatBytes, marker.FormatPercentage,
		marker.FormatDuration, marker.FormatMilliseconds, marker.FormatSeconds,
	}
	graphs = map[string]marker.Graph{
		"graph":        marker.GraphLine,
		"graph=line":   marker.GraphLine,
		"graph=filled": marker.GraphFilled,
		"graph=bar":    marker.GraphBar,
	}
)

func applyOption(field *marker.Field, storage byte, option string) error {
	number := storage == record.StoreInt || storage == record.StoreUint || storage == record.StoreFloat
	title, titled := strings.CutPrefix(option, "title=")
	switch format := marker.Format(option); {
	case option == "":
	case option == "label":
		field.InLabel = true
	case titled:
		field.Label = title
	case number && graphs[option] != "":
		field.Graph = graphs[option]
	case number && field.Format != marker.FormatTime && slices.Contains(numberFormats, format),
		storage == record.StoreString && slices.Contains(textFormats, format):
		field.Format = format
	default:
		return fmt.Errorf("the tag option %q is unknown, or does not suit the field's type", option)
	}
	return nil
}
