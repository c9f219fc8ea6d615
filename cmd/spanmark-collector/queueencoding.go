package main

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"

	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/exporter/exporterhelper/xexporterhelper"
	"google.golang.org/protobuf/encoding/protowire"
)

// withQueueOnDisk is [exporterhelper.WithQueue], with a [recallingEncoding].
func withQueueOnDisk(queue exporterhelper.QueueBatchConfig) exporterhelper.Option {
	settings := xexporterhelper.NewTracesQueueBatchSettings()
	settings.Encoding = &recallingEncoding{standard: settings}
	return xexporterhelper.WithQueueBatch(configoptional.Some(queue), settings)
}

// A recallingEncoding keeps the latest requests of a queue on disk in memory too, as a queue in
// memory would. While the backend keeps up, each is read back at once, and need not be decoded.
//
// A stored request is the standard one, with a field at its end that the standard decoder skips.
type recallingEncoding struct {
	standard xexporterhelper.QueueBatchSettings

	mu sync.Mutex
	// latest are in the queue's order, and size is the sum of theirs.
	latest []keptRequest
	size   int
}

type keptRequest struct {
	// label is the last field of the stored request, which no other has.
	label   string
	request xexporterhelper.Request
	// empty is the stored form of a request with this one's context, and no spans.
	empty []byte
	size  int
}

const (
	maxKeptRequests, maxKeptBytes = 256, 4 << 20
	labelField                    = 1000
)

func (e *recallingEncoding) Marshal(ctx context.Context, request xexporterhelper.Request) ([]byte, error) {
	stored, err := e.standard.Encoding.Marshal(ctx, request)
	if err != nil {
		return nil, err
	}
	// The context itself ends with its sender's call. The standard encoding knows what outlasts that.
	_, noSpans, err := e.standard.Encoding.Unmarshal(nil)
	if err != nil {
		return nil, err
	}
	empty, err := e.standard.Encoding.Marshal(ctx, noSpans)
	if err != nil {
		return nil, err
	}
	label := protowire.AppendString(protowire.AppendTag(nil, labelField, protowire.BytesType), rand.Text())
	e.standard.ReferenceCounter.Ref(request)
	e.keep(keptRequest{string(label), request, empty, len(stored)})
	return append(stored, label...), nil
}

func (e *recallingEncoding) Unmarshal(stored []byte) (context.Context, xexporterhelper.Request, error) {
	kept, isKept := e.take(stored)
	if !isKept {
		return e.standard.Encoding.Unmarshal(stored)
	}
	ctx, _, err := e.standard.Encoding.Unmarshal(kept.empty)
	return ctx, kept.request, err
}

func (e *recallingEncoding) keep(kept keptRequest) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.latest = append(e.latest, kept)
	e.size += kept.size
	for len(e.latest) > maxKeptRequests || e.size > maxKeptBytes {
		e.forgetFirst(1)
	}
}

// take also forgets the requests before the one that it finds. The queue failed to store those.
func (e *recallingEncoding) take(stored []byte) (kept keptRequest, isKept bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	i := slices.IndexFunc(e.latest, func(k keptRequest) bool {
		return len(stored) == k.size+len(k.label) && string(stored[k.size:]) == k.label
	})
	if i < 0 {
		return kept, false
	}
	kept = e.latest[i]
	e.forgetFirst(i + 1)
	return kept, true
}

func (e *recallingEncoding) forgetFirst(n int) {
	for _, kept := range e.latest[:n] {
		e.size -= kept.size
	}
	e.latest = slices.Delete(e.latest, 0, n)
}
