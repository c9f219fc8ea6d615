package jfrtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// object is JSON of a shape that only the recording knows.
type object = map[string]any

type printedEvent struct {
	Type   string
	Values object
}

func (e printedEvent) row() row {
	f := newFields()
	f.texts["thread"], f.texts["stack"] = "0 JVM", ""
	var duration int64
	own := "eventThread"
	if _, ok := e.Values[own]; !ok {
		own = "sampledThread"
	}
	for key, v := range e.Values {
		o, _ := v.(object)
		switch key {
		case "duration":
			duration, _ = parseDuration(text(v))
		case own:
			id, name := thread(o)
			f.texts["thread"] = fmt.Sprint(id, " ", name)
		case "stackTrace":
			f.texts["stack"] = frames(o)
			if o["truncated"] == true {
				f.texts["stackTrace.truncated"] = "true"
			}
		default:
			f.add(key, v)
		}
	}
	f.times["endTime"] = f.times["startTime"] + max(duration, 0)
	return f.row(e.Type)
}

func (f fields) add(key string, v any) {
	switch v := v.(type) {
	case bool:
		f.texts[key] = strconv.FormatBool(v)
	case json.Number:
		f.texts[key] = number(string(v))
	case string:
		f.addString(key, v)
	case object:
		f.addObject(key, v)
	case []any:
		f.texts[key] = fmt.Sprint(v)
	}
}

func (f fields) addString(key, s string) {
	const (
		noDuration = "PT-2562047788015215H-30M-8S"
		noTime     = "-999999999-01-01T00:00+18:00"
	)
	if s == noDuration || s == noTime {
		return
	}
	if n, ok := parseDuration(s); ok {
		s = strconv.FormatInt(n, 10)
	}
	for _, layout := range []string{time.RFC3339Nano, "2006-01-02T15:04Z07:00"} {
		if t, err := time.Parse(layout, s); err == nil {
			f.times[key] = t.UnixNano()
			return
		}
	}
	f.texts[key] = number(s)
}

// addObject tells the JDK's own types by their fields.
func (f fields) addObject(key string, o object) {
	has := func(name string) bool { _, ok := o[name]; return ok }
	put := func(suffix, s string) {
		if s != "" {
			f.texts[key+suffix] = s
		}
	}
	switch {
	case has("osThreadId"):
		_, name := thread(o)
		put(".name", name)
	case has("descriptor") && has("modifiers"):
		put("", methodName(o))
		put(".descriptor", text(o["descriptor"]))
	case has("package") && has("modifiers"):
		put("", className(o))
	case len(o) == 2 && has("type") && has("name"):
		put(".name", text(o["name"]))
		put(".type", className(o["type"]))
	default:
		for name, v := range o {
			f.add(key+"."+name, v)
		}
	}
}

func text(v any) string {
	if v == nil {
		return ""
	}
	return fmt.Sprint(v)
}

func integer(v any) int64 {
	n, _ := strconv.ParseInt(text(v), 10, 64) // Null counts as zero.
	return n
}

func thread(o object) (int64, string) {
	id := cmp.Or(integer(o["javaThreadId"]), -integer(o["osThreadId"]))
	if id == 0 {
		return 0, "JVM"
	}
	return id, cmp.Or(text(o["javaName"]), text(o["osName"]))
}

func className(class any) string {
	o, _ := class.(object)
	return strings.ReplaceAll(text(o["name"]), "/", ".")
}

func methodName(method any) string {
	o, _ := method.(object)
	return strings.TrimPrefix(className(o["type"])+"."+cmp.Or(text(o["name"]), "(unknown)"), ".")
}

func frames(stack object) string {
	list, _ := stack["frames"].([]any)
	var lines []string
	for _, v := range list {
		frame, _ := v.(object)
		lines = append(lines, fmt.Sprint(methodName(frame["method"]), ":", max(integer(frame["lineNumber"]), 0)))
	}
	return strings.Join(lines, " ")
}

var isoDuration = regexp.MustCompile(`^PT(?:(-?\d+)H)?(?:(-?\d+)M)?(?:(-?[\d.]+)S)?$`)

// parseDuration reads java.time.Duration's form as nanoseconds, and saturates.
func parseDuration(s string) (int64, bool) {
	parts := isoDuration.FindStringSubmatch(s)
	if parts == nil || s == "PT" {
		return 0, false
	}
	var sum big.Rat
	for i, unit := range []time.Duration{time.Hour, time.Minute, time.Second} {
		if n, ok := new(big.Rat).SetString(parts[i+1]); ok {
			sum.Add(&sum, n.Mul(n, big.NewRat(int64(unit), 1)))
		}
	}
	if !sum.Num().IsInt64() {
		return math.MaxInt64, true
	}
	return sum.Num().Int64(), true
}
