package main

import (
	"context"
	"slices"
	"sync"

	"github.com/open-telemetry/opentelemetry-collector-contrib/extension/storage/filestorage"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/extension"
	"go.opentelemetry.io/collector/extension/xextension/storage"
	"go.opentelemetry.io/collector/pipeline"
)

// fileStorageFactory is that of the standard file_storage, with a [queueClient] for
// each exporter's queue of spans. Settings and files are the standard ones.
func fileStorageFactory() extension.Factory {
	standard := filestorage.NewFactory()
	create := func(ctx context.Context, set extension.Settings, cfg component.Config) (extension.Extension, error) {
		e, err := standard.Create(ctx, set, cfg)
		if err != nil {
			return nil, err
		}
		return queueStorage{e.(storage.Extension)}, nil
	}
	return extension.NewFactory(standard.Type(), standard.CreateDefaultConfig, create, standard.Stability())
}

type queueStorage struct{ storage.Extension }

func (s queueStorage) GetClient(
	ctx context.Context, kind component.Kind, owner component.ID, name string,
) (storage.Client, error) {
	client, err := s.Extension.GetClient(ctx, kind, owner, name)
	if err != nil || kind != component.KindExporter || name != pipeline.SignalTraces.String() {
		return client, err
	}
	return &queueClient{Client: client}, nil
}

// A queueClient closes two gaps through which the standard exporters' queue loses spans:
//
//   - When it starts, the queue deletes the requests that were being sent, and then
//     stores them anew. A kill in between would lose them. So the deletion waits
//     until the queue is first read.
//   - The queue reads a request and notes that in one batch, and drops the request
//     if the batch fails, as it can on a full disk. So the note is left out. It is
//     not missed: without it the request counts as unread, and each later note has
//     the queue's whole state.
type queueClient struct {
	storage.Client

	mu sync.Mutex
	// wasRead says that the queue has read a request to send it, and so has started.
	wasRead   bool
	postponed []*storage.Operation
}

func (c *queueClient) Batch(ctx context.Context, ops ...*storage.Operation) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	reads, deletions := ofType(ops, storage.Get), ofType(ops, storage.Delete)
	if !c.wasRead && len(deletions) == len(ops) {
		c.postponed = append(c.postponed, ops...)
		return nil
	}

	if 0 < len(reads) && len(reads) < len(ops) {
		c.wasRead = true
		c.deletePostponed(ctx)
		return c.Client.Batch(ctx, reads...)
	}
	err := c.Client.Batch(ctx, ops...)
	if err != nil && len(c.postponed) > 0 {
		// The deletion may make the room that is lacking.
		c.deletePostponed(ctx)
		return c.Client.Batch(ctx, ops...)
	}
	return err
}

// deletePostponed tries again at the next read if it fails.
func (c *queueClient) deletePostponed(ctx context.Context) {
	if len(c.postponed) > 0 && c.Client.Batch(ctx, c.postponed...) == nil {
		c.postponed = nil
	}
}

func (c *queueClient) Close(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deletePostponed(ctx)
	return c.Client.Close(ctx)
}

func ofType(ops []*storage.Operation, want storage.OpType) []*storage.Operation {
	return slices.DeleteFunc(slices.Clone(ops), func(op *storage.Operation) bool { return op.Type != want })
}
