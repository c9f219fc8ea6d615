package keepprocessor

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"

	"github.com/spanmark/spanmark/internal/collector/bytrace"
	"github.com/spanmark/spanmark/internal/collector/tenancy"
	"github.com/spanmark/spanmark/internal/otlp/backoff"
)

// A tenant passes its parcels on, in order. Its held spans are in the ring of all tenants,
// so it can retire whenever no parcel waits.
type tenant struct {
	*tenancy.Tenant
	p *keepProcessor
	// encoded is the tenant as origins and parcels have it.
	encoded string
	// size is the memory of the parcels that wait or are being sent.
	size atomic.Int64

	mu      sync.Mutex
	waiting []*parcel
}

// idleTime is how long a tenant outlives its last parcel.
const idleTime = 10 * time.Second

func (p *keepProcessor) newTenant(link *tenancy.Tenant) *tenant {
	return &tenant{Tenant: link, p: p, encoded: encodeTenant(link.Metadata())}
}

// encodeTenant returns a list with a list for each key: the key, and then its values.
func encodeTenant(metadata map[string][]string) string {
	var list []byte
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		entry := appendList(appendList(nil, key), metadata[key]...)
		list = appendList(list, entry)
	}
	return string(list)
}

func parseTenant(encoded string) map[string][]string {
	metadata := map[string][]string{}
	for _, entry := range parseList([]byte(encoded)) {
		if items := parseList([]byte(entry)); len(items) > 0 {
			metadata[items[0]] = items[1:]
		}
	}
	return metadata
}

// add is called between Enter and Leave.
func (t *tenant) add(p *parcel) {
	t.count(p, 1)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.waiting = append(t.waiting, p)
	t.Wake()
}

// count adds a parcel to what waits if sign is 1, and takes it off if sign is -1.
func (t *tenant) count(p *parcel, sign int64) {
	t.size.Add(sign * p.size())
	t.p.waitingSize.Add(sign * p.size())
	t.p.metrics.ProcessorKeepWaiting.Add(t.Context(), sign*p.spans())
}

// Run implements [tenancy.Worker].
func (t *tenant) Run() {
	for {
		select {
		case <-t.Woken():
			t.sendAll()
		case <-time.After(idleTime):
			if t.Retire(func() bool { return t.size.Load() == 0 }) {
				return
			}
		case <-t.Stopping():
			t.sendAll()
			return
		}
	}
}

func (t *tenant) sendAll() {
	for batch := t.nextBatch(); len(batch) > 0; batch = t.nextBatch() {
		var request []byte
		for _, p := range batch {
			request = append(request, p.request...) // Two requests in a row are one.
		}
		err := t.deliver(request)
		for _, p := range batch {
			t.settle(p, err)
		}
	}
}

// nextBatch takes the oldest parcel, and those after it that fit in one send.
func (t *tenant) nextBatch() []*parcel {
	t.mu.Lock()
	defer t.mu.Unlock()
	var batch []*parcel
	size := 0
	for _, p := range t.waiting {
		size += len(p.request)
		if len(batch) > 0 && size > bytrace.BatchBytes {
			break
		}
		batch = append(batch, p)
	}
	clear(t.waiting[:len(batch)])
	t.waiting = t.waiting[len(batch):]
	return batch
}

// deliver sends until that works or is given up. Once shutdown has run out of time, each
// batch still gets one try.
func (t *tenant) deliver(request []byte) error {
	cause := "tenant " + t.Name()
	defer t.p.status.Set(cause, nil)
	began := time.Now()
	var pause backoff.Backoff
	for {
		err := t.send(request)
		hasExpired := t.p.config.RetryFor > 0 && time.Since(began) >= t.p.config.RetryFor
		if err == nil || consumererror.IsPermanent(err) || hasExpired || t.Context().Err() != nil {
			return err
		}
		t.p.status.Set(cause, fmt.Errorf("the next consumer refuses kept spans: %w", err))
		pause.Note(err)
		select {
		case <-time.After(pause.Left()):
		case <-t.Stopping():
			time.Sleep(backoff.MinPause) // Shutdown has no time for long pauses.
		}
	}
}

// send decodes for each try, since a consumer may change what it is given even if it fails.
func (t *tenant) send(request []byte) error {
	td, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(request)
	if err != nil {
		return consumererror.NewPermanent(err)
	}
	return t.p.next.ConsumeTraces(t.Context(), td)
}

// settle is done with a parcel, whose delivery ended with err.
func (t *tenant) settle(p *parcel, err error) {
	defer t.count(p, -1)
	if err != nil && p.path != "" && t.Context().Err() != nil {
		t.p.logger.Warn("Kept spans stay in the directory, and are sent when the Collector starts again",
			zap.Int64("spans", p.spans()))
		return
	}
	if err != nil {
		t.p.lose(lostToNextConsumer, p.spans(), err)
		if t.p.tenants.Closed() {
			t.AddLostAtShutdown(p.spans())
		}
	}
	if p.path == "" {
		return
	}
	if err := os.Remove(p.path); err != nil {
		t.p.logger.Error("Cannot remove kept spans from the directory; a restart may repeat them", zap.Error(err))
	}
}
