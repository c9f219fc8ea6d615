package spantree

import (
	"strconv"
	"strings"

	"github.com/spanmark/spanmark/internal/otlp/redact"
)

// KeyHostNumber is the resource attribute that tells hosts apart when their names are
// redacted. It is positive for a machine, and negative for a resource that named none.
const KeyHostNumber = "spanmark.host_number"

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
	number, _ := r.Attributes.Get(KeyHostNumber)
	if number.Int() < 0 {
		return host{resource: r}
	}
	for _, key := range hostKeys {
		value, _ := r.Attributes.Get(key)
		name := value.String()
		if number.Int() > 0 && strings.Contains(name, redact.Text) {
			return host{machine: name + " #" + strconv.FormatInt(number.Int(), 10)}
		}
		switch name {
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

// NumberHosts makes [Batches] put [KeyHostNumber] on each resource, so that the spans get
// the same corrections after they are redacted. It does nothing if no trace's analysis
// depends on its hosts.
func (t *Tree) NumberHosts() {
	if !t.hostsMatter {
		return
	}
	var hosts internTable[host]
	for _, r := range t.resources {
		h := hostOf(r)
		r.hostNumber = int64(hosts.intern(h)) + 1
		if h.resource != nil {
			r.hostNumber = -r.hostNumber
		}
	}
}
