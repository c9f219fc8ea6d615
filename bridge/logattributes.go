package bridge

import (
	"bytes"
	"encoding"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/recorder/record"
)

// An attributeList turns the attributes of package slog into those of OpenTelemetry: resolved,
// and with dotted keys in place of groups.
type attributeList struct {
	attrs []attribute.KeyValue
	// isIncomplete says that something was past a limit.
	isIncomplete bool
	// likeText says that the next handler is slog's text handler.
	likeText bool
	// replace may be nil. groups are those around the attribute at hand.
	replace replacer
	groups  []string

	// dottedKeys has keys that were joined before, so that they take no allocation. If it is
	// nil, none are remembered.
	dottedKeys map[string]string
	joined     []byte
}

const (
	maxLineAttributes = 128
	maxKeyLength      = 256
	// maxGroupDepth ends a LogValuer that holds itself.
	maxGroupDepth = 16
	maxDottedKeys = 512
)

// add adds an attribute of a group. depth is how many more groups may nest.
func (l *attributeList) add(group string, a slog.Attr, depth int) {
	if len(l.attrs) == maxLineAttributes || len(group)+len(a.Key) > maxKeyLength || depth == 0 {
		l.isIncomplete = true
		return
	}
	if a.Value = a.Value.Resolve(); l.replace != nil && a.Value.Kind() != slog.KindGroup {
		a = l.replace(l.groups, a)
	}
	key := l.join(group, a.Key)
	value := a.Value.Resolve()
	if value.Kind() == slog.KindAny {
		value = l.simplify(value)
	}
	switch {
	case value.Kind() == slog.KindGroup:
		outer := len(l.groups)
		if a.Key != "" {
			l.groups = append(l.groups, a.Key)
		}
		for _, member := range value.Group() {
			l.add(key, member, depth-1)
		}
		l.groups = l.groups[:outer]
	case value.Kind() == slog.KindTime && value.Time().IsZero(): // It has no Unix time.
	case a.Key != "": // OTLP has no attribute without a key.
		l.attrs = append(l.attrs, attribute.KeyValue{Key: attribute.Key(key), Value: attributeValue(value)})
	}
}

func (l *attributeList) join(group, key string) string {
	if group == "" || key == "" {
		return group + key
	}
	l.joined = append(l.joined[:0], group...)
	l.joined = append(l.joined, '.')
	l.joined = append(l.joined, key...)
	if known, ok := l.dottedKeys[string(l.joined)]; ok {
		return known
	}
	dotted := string(l.joined)
	if l.dottedKeys != nil && len(l.dottedKeys) < maxDottedKeys {
		l.dottedKeys[dotted] = dotted
	}
	return dotted
}

// simplify turns a value of any type into one that [attributeValue] takes, or into a group.
// It asks the methods that slog's text or JSON handler does, since a type may hide a secret
// in only those. By its JSON, a struct or a map has members that a redaction sees.
func (l *attributeList) simplify(value slog.Value) slog.Value {
	v := value.Any()
	switch v := v.(type) {
	case nil, []byte, []string:
		return value
	case json.Number:
		return numberValue(v)
	}
	_, marshalsText := v.(encoding.TextMarshaler)
	_, marshalsJSON := v.(json.Marshaler)
	err, isError := v.(error)
	switch {
	case l.likeText && marshalsText: // The wrapper has no other method that package json might ask.
		return fromJSON(throughJSON(struct{ encoding.TextMarshaler }{v.(encoding.TextMarshaler)}))
	case l.likeText:
		return slog.StringValue(fmt.Sprintf("%+v", v))
	case isError && !marshalsJSON:
		return slog.StringValue(errorText(err))
	}
	return fromJSON(throughJSON(v))
}

// throughJSON returns what a value's JSON decodes to, or else a text that says why it has none.
func throughJSON(v any) (decoded any) {
	defer func() {
		if p := recover(); p != nil {
			decoded = fmt.Sprint("!PANIC: ", p)
		}
	}()
	encoded, err := json.Marshal(v)
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(encoded))
		decoder.UseNumber()
		err = decoder.Decode(&decoded)
	}
	if err != nil {
		return "!ERROR: " + err.Error()
	}
	return decoded
}

// fromJSON turns an object into a group. An array stays as it is.
func fromJSON(decoded any) slog.Value {
	switch v := decoded.(type) {
	case json.Number:
		return numberValue(v)
	case map[string]any:
		var members []slog.Attr
		for _, key := range slices.Sorted(maps.Keys(v)) {
			members = append(members, slog.Attr{Key: key, Value: fromJSON(v[key])})
		}
		return slog.GroupValue(members...)
	default:
		return slog.AnyValue(v)
	}
}

// numberValue leaves an integer that is too large as its digits.
func numberValue(n json.Number) slog.Value {
	if integer, err := n.Int64(); err == nil {
		return slog.Int64Value(integer)
	}
	if float, err := n.Float64(); err == nil && strings.ContainsAny(n.String(), ".eE") {
		return slog.Float64Value(float)
	}
	return slog.StringValue(n.String())
}

// attributeValue converts a value that is resolved and simplified. Numbers and times become
// what the fields of a marker do.
func attributeValue(v slog.Value) attribute.Value {
	switch v.Kind() {
	case slog.KindString:
		return attribute.StringValue(v.String())
	case slog.KindInt64:
		return attribute.Int64Value(v.Int64())
	case slog.KindUint64:
		return record.FieldValue(record.StoreUint, v.Uint64(), nil)
	case slog.KindFloat64:
		return attribute.Float64Value(v.Float64())
	case slog.KindBool:
		return attribute.BoolValue(v.Bool())
	case slog.KindDuration:
		return attribute.Int64Value(int64(v.Duration()))
	case slog.KindTime:
		return attribute.Int64Value(unixNano(v.Time()))
	case slog.KindGroup: // It is an object in an array.
		var members []attribute.KeyValue
		for _, a := range v.Group() {
			members = append(members, attribute.KeyValue{Key: attribute.Key(a.Key), Value: attributeValue(a.Value)})
		}
		return attribute.MapValue(members...)
	default:
		return listValue(v.Any())
	}
}

// listValue returns the empty value for nil.
func listValue(list any) attribute.Value {
	switch items := list.(type) {
	case []byte:
		return attribute.ByteSliceValue(items)
	case []string:
		return attribute.StringSliceValue(items)
	case []any:
		var values []attribute.Value
		for _, item := range items {
			values = append(values, attributeValue(fromJSON(item)))
		}
		return attribute.SliceValue(values...)
	default:
		return attribute.Value{}
	}
}
