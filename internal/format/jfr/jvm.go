package jfr

import (
	"cmp"
	"path"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/spanmark/spanmark/marker"
)

// A jvm is what the first pass learned of one process. Recordings can be joined
// with cat, so a file may hold several.
type jvm struct {
	identity
	// clock is that of the first chunk. Each chunk reads the wall clock anew, and
	// the jitter would make an event stick out of one that contains it.
	clock         clock
	loaderParents map[int64]int64
	collections   map[int64]*collection
	periods       []period
	turns         []turn
	// busyThreads has a number, or notKnown, for the offset of each sample in a full round.
	busyThreads map[int]int
	// process is set when the first pass is over.
	process *marker.Process
}

type identity struct {
	pid, started int64
	// program is the main class or jar. service is OpenTelemetry's own setting.
	program, service string
}

// A lesson is what one chunk says of its JVM.
type lesson struct {
	identity
	loaderParents map[int64]int64
	phases        []gcPhase
	periods       []period
	turns         []turn
	// types are the chunk's own.
	types *metadata
}

// An event is a marker with its place in the file.
type event struct {
	*marker.Marker
	gc     gcRole
	offset int
}

func (e *event) get(key attribute.Key) attribute.Value {
	for _, kv := range e.Fields {
		if kv.Key == key {
			return kv.Value
		}
	}
	return attribute.Value{}
}

func (e *event) text(key attribute.Key) string { return e.get(key).AsString() }

func (e *event) integer(key attribute.Key) int64 {
	if v := e.get(key); v.Type() == attribute.INT64 {
		return v.AsInt64()
	}
	return 0
}

func informant(eventType string) func(*lesson, *event) {
	switch eventType {
	case "jdk.JVMInformation":
		return (*lesson).learnIdentity
	case "jdk.InitialSystemProperty", "jdk.InitialEnvironmentVariable":
		return (*lesson).learnService
	case "jdk.ActiveSetting":
		return (*lesson).learnPeriod
	case typeSample:
		return (*lesson).learnTurn
	case "jdk.ClassLoaderStatistics":
		return (*lesson).learnLoader
	}
	if gcRoles[eventType].parents() {
		return (*lesson).learnPhase
	}
	return nil
}

func (l *lesson) learnIdentity(e *event) {
	l.pid, l.started = e.integer("pid"), e.integer("jvmStartTime")
	// The arguments after the first can hold secrets.
	if program, _, _ := strings.Cut(e.text("javaArguments"), " "); program != "" {
		l.program = path.Base(strings.ReplaceAll(program, `\`, "/"))
	}
}

func (l *lesson) learnService(e *event) {
	switch e.text("key") {
	case "otel.service.name":
		l.service = e.text("value")
	case "OTEL_SERVICE_NAME":
		l.service = cmp.Or(l.service, e.text("value"))
	}
}

func (l *lesson) learnLoader(e *event) {
	l.loaderParents[e.integer("classLoader.id")] = e.integer("parentClassLoader.id")
}

// learn reads the chunk's informative events, and gives it its JVM and clock.
func (f *file) learn(c *chunk, vm *jvm) *jvm {
	const maxJitter = int64(time.Second)
	continues := false
	if vm != nil {
		jitter := vm.clock.time(c.clock.startTicks) - c.clock.startNanos
		continues = -maxJitter < jitter && jitter < maxJitter && vm.clock.ticksPerNano == c.clock.ticksPerNano
	}
	own := c.clock
	if continues {
		c.clock = vm.clock
	}
	l := f.study(c)
	known := vm != nil && vm.started != 0 && l.started != 0
	if known && (vm.started != l.started || vm.pid != l.pid) || !known && !continues {
		vm = &jvm{loaderParents: map[int64]int64{}, collections: map[int64]*collection{}}
		if continues {
			c.clock = own
			l = f.study(c)
		}
	}
	c.jvm, vm.clock = vm, c.clock
	vm.absorb(l)
	return vm
}

func (f *file) study(c *chunk) *lesson {
	l := &lesson{loaderParents: map[int64]int64{}, types: c.types}
	c.jvm = &jvm{}
	d := newDecoder(f, c)
	d.skipsStacks = true
	for _, at := range c.informative {
		body, typ, _ := c.frame(at)
		m, p := d.event(body, typ)
		c.types.classes[typ].informs(l, &event{m, p.gc, c.offset + at})
	}
	return l
}

func (vm *jvm) absorb(l *lesson) {
	vm.identity = identity{
		pid: cmp.Or(vm.pid, l.pid), started: cmp.Or(vm.started, l.started),
		program: cmp.Or(vm.program, l.program), service: cmp.Or(vm.service, l.service),
	}
	for loader, parent := range l.loaderParents {
		vm.loaderParents[loader] = cmp.Or(vm.loaderParents[loader], parent)
	}
	vm.periods = append(vm.periods, l.periods...)
	vm.turns = append(vm.turns, l.turns...)
	for _, p := range l.phases {
		vm.addPhase(p)
	}
}

// settle readies the JVM for the second pass.
func (vm *jvm) settle() {
	if vm.process != nil {
		return
	}
	attrs := []attribute.KeyValue{semconv.ServiceName(cmp.Or(vm.service, vm.program, "java"))}
	if vm.pid != 0 {
		attrs = append(attrs, semconv.ProcessPID(int(vm.pid)))
	}
	vm.process = &marker.Process{Attributes: attrs, SchemaURL: semconv.SchemaURL}
	vm.sortPeriods()
	vm.countBusyThreads()
	for _, c := range vm.collections {
		c.sort()
	}
}
