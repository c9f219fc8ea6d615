package spantree

import "github.com/spanmark/spanmark/internal/otlp/redact"

// hostKeys are the resource attributes that can name a machine, and so a clock. The
// first that a resource has counts. Jaeger's own clients wrote hostname and ip.
var hostKeys = []string{
	"k8s.node.name", "host.name", "hostname", "host.id", "k8s.pod.name", "k8s.pod.uid", "container.id",
	"host.ip", "net.host.ip", "ip", "faas.instance", "service.instance.id",
}

// A host is what has one clock. Either machine or resource is set.
type host struct {
	machine string
	// resource stands in for a machine that has no name. Several replicas of a service
	// may hide behind it.
	resource *Resource
}

func (h host) name() string {
	if h.resource != nil {
		return h.resource.Service
	}
	return h.machine
}

// A hostTable remembers the host of each resource. The zero value is ready.
type hostTable struct{ known map[*Resource]host }

func (t *hostTable) of(r *Resource) host {
	h, ok := t.known[r]
	if !ok {
		if t.known == nil {
			t.known = map[*Resource]host{}
		}
		h = hostOf(r)
		t.known[r] = h
	}
	return h
}

func hostOf(r *Resource) host {
	for _, key := range hostKeys {
		value, _ := r.Attributes.Get(key)
		switch name := value.String(); name {
		case "", "localhost", "localhost.localdomain", "127.0.0.1", "unknown", redact.Text:
			// Any machine may go by these.
		default:
			if key == "service.instance.id" {
				name = r.Service + " " + name // It is unique only within its service.
			}
			return host{machine: name}
		}
	}
	return host{resource: r}
}
