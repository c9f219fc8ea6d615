package gecko

import (
	"slices"
	"strconv"
	"strings"

	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
)

// A process is a service instance.
type process struct {
	identity
	name     string
	label    string // The name, cut to fit a track.
	pid      string
	resource resourceIndex // The service, for frames.
	// fields is the JSON that names the process in a marker's data.
	fields string

	spans    []int32 // In the tree's order.
	repeated int     // How many of the spans are markers of the lanes.
	lanes    []lane
}

// An identity tells a process from all others.
type identity struct {
	service string
	values  [len(instanceKeys)]string
}

// instanceKeys are the resource attributes that tell instances of a service apart.
// Those that make better names come first.
var instanceKeys = [...]string{
	podValue: string(semconv.K8SPodNameKey),
	string(semconv.HostNameKey),
	string(semconv.ServiceNamespaceKey),
	string(semconv.ServiceInstanceIDKey),
	string(semconv.ContainerIDKey),
	pidValue: string(semconv.ProcessPIDKey),
}

// Indexes of instanceKeys.
const podValue, pidValue = 0, 5

func (p *profile) processOf(s spantree.Span) *process {
	return p.processes[p.places[s.Index()].process]
}

// findProcesses returns each resource's process. Processes are in the order of
// their first spans, so that callers stand above those they call.
func (p *profile) findProcesses() []int32 {
	processOf := slices.Repeat([]int32{none}, len(p.tree.Resources()))
	var identities table[int32, identity]
	for s := range p.tree.Spans() {
		r := s.Resource()
		if processOf[r.Index] != none {
			continue
		}
		id := identity{service: r.Service}
		for i, key := range instanceKeys {
			v, _ := r.Attributes.Get(key)
			id.values[i] = v.String()
		}
		processOf[r.Index] = identities.add(id)
	}
	p.addProcesses(identities.rows)
	return processOf
}

// A census counts the processes that share a service, a pid, or a value within a service.
type census struct {
	services, pids map[string]int
	values         map[serviceValue]int
}

type serviceValue struct {
	service string
	key     int
	value   string
}

func (p *profile) addProcesses(identities []identity) {
	c := census{services: map[string]int{}, pids: map[string]int{}, values: map[serviceValue]int{}}
	for _, id := range identities {
		c.services[id.service]++
		c.pids[id.values[pidValue]]++
		for key, value := range id.values {
			c.values[serviceValue{id.service, key, value}]++
		}
	}
	for i, id := range identities {
		service := p.tables.strings.add(id.service)
		proc := &process{identity: id, name: id.service, pid: c.pid(id, i+1), resource: p.tables.resources.add(service)}
		proc.fields = `,"service":` + strconv.Itoa(int(service))
		if instance := c.instance(id); instance != "" {
			proc.name = processName(id.service, instance)
			proc.fields += `,"instance":` + strconv.Itoa(int(p.tables.strings.add(instance)))
		}
		proc.label = trackLabel(id.service, proc.name)
		p.processes = append(p.processes, proc)
	}
}

// instance returns the first value that no other instance of the service has, or else
// all values. A service's only instance needs no name, but a pod is worth showing.
func (c census) instance(id identity) string {
	if c.services[id.service] == 1 {
		return id.values[podValue]
	}
	var all []string
	for key, value := range id.values {
		if value == "" {
			continue
		}
		if c.values[serviceValue{id.service, key, value}] == 1 {
			return value
		}
		all = append(all, value)
	}
	return strings.Join(all, " ")
}

// processName says the service once: a pod is often named after its service.
func processName(service, instance string) string {
	if strings.HasPrefix(instance, service) {
		return instance
	}
	return service + " (" + instance + ")"
}

// trackLabel leaves out the middle of a pod's name that is too long for a track. The
// viewer would cut its end, which is all that tells it from the other pods.
func trackLabel(service, name string) string {
	const fits = 20
	lastPart := strings.LastIndex(name, "-")
	if len(name) <= fits || !strings.HasPrefix(name, service+"-") || lastPart <= len(service) {
		return name
	}
	return service + "…" + name[lastPart:]
}

// pid returns what the viewer prints after "PID:", which must differ for each
// process. It is the real pid if that does, and never passes for one otherwise.
func (c census) pid(id identity, number int) string {
	given := id.values[pidValue]
	if n, err := strconv.ParseUint(given, 10, 64); err != nil || n == 0 {
		return "none (#" + strconv.Itoa(number) + ")"
	}
	if c.pids[given] > 1 {
		return given + " (#" + strconv.Itoa(number) + ")"
	}
	return given
}
