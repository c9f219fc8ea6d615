package tracegen

import (
	"fmt"
	"strings"

	"pgregory.net/rapid"
)

// Wait is the extras of a [Table] that make a span a wait for a lock.
const Wait = "marker.type=wait | wait.reason=lock"

// Sample returns the extra of a [Table] for a sample of some milliseconds.
func Sample(at, millis int, stack string) string {
	const form = "at %d CPU sample; marker.type=CPU sample; sample.weight_ns=%d; code.stacktrace=%s"
	return fmt.Sprintf(form, at, millis*1e6, stack)
}

// Insides draws the lines of a [Table] of one trace whose spans overlap in any way. The bare
// table has ordinary spans, named by number. The full one adds waits, samples and carriers,
// whose names and functions begin with "in".
func Insides(t *rapid.T) (bare, full string) {
	moment := rapid.IntRange(0, 100)
	stack := rapid.SampledFrom([]string{`in.f\n\tf.go:1`, `in.g\n\tg.go:2\nin.f\n\tf.go:3`, "in.h", ""})
	samples := func() (extras string) {
		for range rapid.IntRange(0, 3).Draw(t, "samples") {
			extras += " | " + Sample(moment.Draw(t, "at"), moment.Draw(t, "weight"), stack.Draw(t, "stack"))
		}
		return extras
	}
	line := func(id, parent int, service, name string) string {
		a, b := moment.Draw(t, "edge"), moment.Draw(t, "edge")
		return fmt.Sprintf("%d %d %s@host - %d %d %s", id, parent, service, min(a, b), max(a, b), name)
	}

	var bareLines, fullLines []string
	services := rapid.SliceOfN(rapid.SampledFrom([]string{"web", "db"}), 1, 8).Draw(t, "services")
	spans := len(services)
	for id := 1; id <= spans; id++ {
		ordinary := line(id, rapid.IntRange(min(id-1, 1), id-1).Draw(t, "parent"), services[id-1], fmt.Sprint(id))
		bareLines = append(bareLines, ordinary)
		fullLines = append(fullLines, ordinary+samples())
	}
	for i := range rapid.IntRange(0, 8).Draw(t, "parts") {
		parent := rapid.IntRange(1, spans).Draw(t, "parent")
		part := line(spans+1+i, parent, services[parent-1], "inside")
		switch rapid.IntRange(0, 3).Draw(t, "role") {
		case 0:
			part += " | spanmark.synthetic=true | " + Sample(0, 1, "in.h") + samples()
		case 1:
			part += " | " + Wait + " | wait.background=true"
		default:
			part += " | " + Wait + " | code.stacktrace=" + stack.Draw(t, "stack")
		}
		fullLines = append(fullLines, part)
	}
	return strings.Join(bareLines, "\n"), strings.Join(fullLines, "\n")
}
