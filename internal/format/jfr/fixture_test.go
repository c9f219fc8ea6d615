package jfr

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/testkit/formattest"
	"github.com/spanmark/spanmark/marker"
)

// epoch is a time in 2027. A fixture's tick 0 is then, and two ticks make a nanosecond.
const epoch = 1_800_000_000_000_000_000

// jdkTypes declares, a class a line, what fixtures need of the JDK's metadata. A
// field is name:type, where * means pooled and [] an array. @Name=value annotates
// the class or field before it, and _ in a value is a space.
const jdkTypes = `boolean
byte
char
short
int
long
float
double
java.lang.String
jdk.jfr.Label
jdk.jfr.Category
jdk.jfr.Unsigned
jdk.jfr.Timespan
jdk.jfr.Timestamp
jdk.jfr.DataAmount
jdk.jfr.Percentage
jdk.types.Symbol simple string:java.lang.String
java.lang.Thread osName:java.lang.String osThreadId:long javaName:java.lang.String javaThreadId:long
java.lang.Class classLoader:*jdk.types.ClassLoader name:*jdk.types.Symbol
jdk.types.ClassLoader type:*java.lang.Class name:*jdk.types.Symbol
jdk.types.Method type:*java.lang.Class name:*jdk.types.Symbol descriptor:*jdk.types.Symbol
jdk.types.StackFrame method:*jdk.types.Method lineNumber:int
jdk.types.StackTrace truncated:boolean frames:[]jdk.types.StackFrame`

// A recording writes chunks for a set of types.
type recording struct {
	declarations [][]string
	names        []string
}

func declare(lines ...string) *recording {
	r := &recording{}
	for _, line := range append(strings.Split(jdkTypes, "\n"), lines...) {
		r.declarations = append(r.declarations, strings.Fields(line))
	}
	return r
}

func (r *recording) id(class string) int {
	return 2 + slices.IndexFunc(r.declarations, func(words []string) bool { return words[0] == class })
}

// num writes integers.
func num(values ...int64) []byte {
	var b []byte
	for _, v := range values {
		u := uint64(v)
		for i := 0; u >= 0x80 && i < 8; i++ {
			b, u = append(b, byte(u)|0x80), u>>7
		}
		b = append(b, byte(u))
	}
	return b
}

func str(s string) []byte { return append(num(3, int64(len(s))), s...) }

func wide(s string) []byte {
	units := utf16.Encode([]rune(s))
	b := num(4, int64(len(units)))
	for _, u := range units {
		b = append(b, num(int64(u))...)
	}
	return b
}

// record pads its size to four bytes, as the JVM does.
func record(typ int, fields ...[]byte) []byte {
	body := append(num(int64(typ)), slices.Concat(fields...)...)
	size := len(body) + 4
	return append([]byte{byte(size) | 0x80, byte(size>>7) | 0x80, byte(size>>14) | 0x80, byte(size >> 21)}, body...)
}

func (r *recording) event(class string, fields ...[]byte) []byte {
	return record(r.id(class), fields...)
}

// constant writes a checkpoint with one constant.
func (r *recording) constant(class string, id int64, fields ...[]byte) []byte {
	return record(1, num(0, 0, 0, 0, 1, int64(r.id(class)), 1, id), slices.Concat(fields...))
}

func (r *recording) element(name string, attributes []string, children ...[]byte) []byte {
	var indexes []int64
	for _, s := range append([]string{name}, attributes...) {
		if !slices.Contains(r.names, s) {
			r.names = append(r.names, s)
		}
		indexes = append(indexes, int64(slices.Index(r.names, s)))
	}
	return slices.Concat(num(indexes[0], int64(len(attributes)/2)), num(indexes[1:]...),
		num(int64(len(children))), slices.Concat(children...))
}

// annotations writes those that words start with, and returns the other words.
func (r *recording) annotations(words []string) (elements [][]byte, rest []string) {
	for ; len(words) > 0 && words[0][0] == '@'; words = words[1:] {
		name, value, _ := strings.Cut(words[0][1:], "=")
		attributes := []string{"class", strconv.Itoa(r.id("jdk.jfr." + name))}
		switch name {
		case "Category":
			for i, level := range strings.Split(value, ",") {
				attributes = append(attributes, "value-"+strconv.Itoa(i), level)
			}
		case "Label":
			attributes = append(attributes, "value", strings.ReplaceAll(value, "_", " "))
		default:
			attributes = append(attributes, "value", value)
		}
		elements = append(elements, r.element("annotation", attributes))
	}
	return elements, words
}

func (r *recording) class(words []string) []byte {
	attributes := []string{"name", words[0], "id", strconv.Itoa(r.id(words[0]))}
	words = words[1:]
	if len(words) > 0 && words[0] == "simple" {
		attributes, words = append(attributes, "simpleType", "true"), words[1:]
	} else if len(words) > 0 && words[0] == "event" {
		attributes, words = append(attributes, "superType", "jdk.jfr.Event"), words[1:]
	}
	children, words := r.annotations(words)
	for len(words) > 0 {
		name, typ, _ := strings.Cut(words[0], ":")
		field := []string{
			"name", name, "class", strconv.Itoa(r.id(strings.TrimLeft(typ, "[]*"))),
			"constantPool", strconv.FormatBool(strings.Contains(typ, "*")),
		}
		if strings.HasPrefix(typ, "[]") {
			field = append(field, "dimension", "1")
		}
		var annotations [][]byte
		annotations, words = r.annotations(words[1:])
		children = append(children, r.element("field", field, annotations...))
	}
	return r.element("class", attributes, children...)
}

func (r *recording) metadata() []byte {
	var classes [][]byte
	for _, words := range r.declarations {
		classes = append(classes, r.class(words))
	}
	root := r.element("root", nil, r.element("metadata", nil, classes...))
	b := num(0, 0, 1, int64(len(r.names)))
	for _, name := range r.names {
		b = append(b, str(name)...)
	}
	return record(0, b, root)
}

// chunk writes a chunk that starts some nanoseconds after the epoch, with the
// records first and the metadata last.
func (r *recording) chunk(start uint64, records ...[]byte) []byte {
	body, meta := slices.Concat(records...), r.metadata()
	b := []byte("FLR\x00\x00\x02\x00\x01")
	header := []uint64{uint64(68 + len(body) + len(meta)), 0, uint64(68 + len(body)), epoch + start, 0, 2 * start, 2e9}
	for _, v := range header {
		b = be.AppendUint64(b, v)
	}
	return slices.Concat(b, []byte{0, 0, 0, 1}, body, meta)
}

func read(t *testing.T, data ...[]byte) *formattest.Sink {
	t.Helper()
	var sink formattest.Sink
	if err := Read(bytes.NewReader(slices.Concat(data...)), format.DefaultOptions(), &sink); err != nil {
		t.Fatal(err)
	}
	return &sink
}

// brief writes a marker as "name @time fields" or "name start..end fields".
func brief(m marker.Marker) string {
	words := []string{m.Name, fmt.Sprint("@", m.Start-epoch)}
	if m.Phase == marker.Interval {
		words[1] = fmt.Sprint(m.Start-epoch, "..", m.End-epoch)
	}
	for _, kv := range m.Fields {
		words = append(words, string(kv.Key)+"="+kv.Value.String())
	}
	return strings.Join(words, " ")
}

func checkEach[T comparable](t *testing.T, got *formattest.Sink, of func(marker.Marker) T, want ...T) {
	t.Helper()
	var all []T
	for _, m := range got.Markers {
		all = append(all, of(m))
	}
	if diff := cmp.Diff(want, all); diff != "" {
		t.Errorf("markers (-want +got):\n%s", diff)
	}
}

func checkWarnings(t *testing.T, got *formattest.Sink, want ...string) {
	t.Helper()
	var all []string
	for _, w := range got.Warnings {
		all = append(all, w.String())
	}
	if diff := cmp.Diff(want, all); diff != "" {
		t.Errorf("warnings (-want +got):\n%s", diff)
	}
}
