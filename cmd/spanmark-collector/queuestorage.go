package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/open-telemetry/opentelemetry-collector-contrib/extension/storage/filestorage"
	bolterrors "go.etcd.io/bbolt/errors"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/extension"
	"go.opentelemetry.io/collector/extension/xextension/storage"
	"go.opentelemetry.io/collector/pipeline"
	"go.uber.org/zap"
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
		return queueStorage{e.(storage.Extension), set.Logger}, nil
	}
	return extension.NewFactory(standard.Type(), standard.CreateDefaultConfig, create, standard.Stability())
}

type queueStorage struct {
	storage.Extension
	logger *zap.Logger
}

func (s queueStorage) GetClient(
	ctx context.Context, kind component.Kind, owner component.ID, name string,
) (storage.Client, error) {
	client, err := s.Extension.GetClient(ctx, kind, owner, name)
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("its file in file_storage is locked, as by another Collector on that folder: %w", err)
	}
	if err != nil || kind != component.KindExporter || name != pipeline.SignalTraces.String() {
		return client, err
	}
	return &queueClient{Client: client, logger: s.logger.With(zap.Stringer("exporter", owner))}, nil
}

// A queueClient closes the gaps through which the standard exporters' queue loses spans:
//
//   - When it starts, the queue deletes the requests that were being sent, and then
//     stores them anew. A kill in between would lose them, as would a full disk. So the
//     whole move is one write. While that fails, the disk has the requests in their old
//     place, and the queue reads them from memory.
//   - The queue reads a request and notes that in one batch, and drops the request
//     if the batch fails, as it can on a full disk. So the note is left out. It is
//     not missed: without it the request counts as unread, and each later note has
//     the queue's whole state.
//
// It also removes the requests of one batch in one write. The queue removes them one by one,
// and each time file_storage would write the neighbouring requests again.
type queueClient struct {
	storage.Client
	logger *zap.Logger

	mu sync.Mutex
	// hasStarted says that the queue has read a request to send it.
	hasStarted bool
	// toMove counts the requests that the starting queue has yet to store anew.
	toMove int
	// move is what the disk lacks of the move.
	move []*storage.Operation
	// removal is what the disk lacks of removing the requests that were sent. The next write
	// has it, or else removeSoon.
	removal    []*storage.Operation
	removeSoon *time.Timer
}

// removalDelay is ample for the queue to get through the requests of a batch.
const removalDelay = 2 * time.Millisecond

var (
	errNotStored = errors.New("cannot write to the storage")
	errNoRequest = errors.New("the queue has no request in this place")
)

func (c *queueClient) Batch(ctx context.Context, ops ...*storage.Operation) error {
	if isWakeUp(ctx) {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	reads, deletions := ofType(ops, storage.Get), ofType(ops, storage.Delete)
	switch {
	case len(reads) == len(ops):
		return c.readToMove(ctx, reads)
	case len(reads) > 0:
		c.hasStarted, c.toMove = true, 0
		return c.readToSend(ctx, reads)
	case !c.hasStarted && len(deletions) == len(ops):
		c.move = append(c.move, ops...)
		return nil
	case c.toMove > 0:
		c.move = append(c.move, ops...)
		c.toMove--
		if c.toMove == 0 {
			_ = c.write(ctx, nil) // If this fails, the next write has the move.
		}
		return nil
	}

	for _, deletion := range deletions {
		c.move = slices.DeleteFunc(c.move, func(op *storage.Operation) bool { return sets(op, deletion.Key) })
	}
	if len(deletions) == 0 {
		return c.write(ctx, ops)
	}
	c.removal = append(c.removal, ops...)
	if c.removeSoon == nil {
		c.removeSoon = time.AfterFunc(removalDelay, c.remove)
	}
	return nil
}

// remove writes the removal. What fails of it is left to the next write.
func (c *queueClient) remove() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.removeSoon = nil
	ctx := context.Background()
	if len(c.removal) == 0 || c.write(ctx, nil) == nil {
		return
	}
	// The deletions go alone, since they may make the room that the rest lacks.
	err := c.Client.Batch(ctx, ofType(c.removal, storage.Delete)...)
	if err == nil {
		err = c.write(ctx, nil)
	}
	if err != nil {
		c.logger.Warn("Cannot remove sent requests from the queue on disk; a restart may send them again",
			zap.Error(err))
	}
}

func (c *queueClient) Close(ctx context.Context) error {
	c.remove()
	return c.Client.Close(ctx)
}

// readToMove reads the requests that were being sent when the last run ended.
func (c *queueClient) readToMove(ctx context.Context, reads []*storage.Operation) error {
	if err := c.Client.Batch(ctx, reads...); err != nil {
		return err
	}
	for _, read := range reads {
		if read.Value != nil {
			c.toMove++
		}
	}
	return nil
}

// readToSend fails for the place of a request that was never stored, so the queue skips it.
func (c *queueClient) readToSend(ctx context.Context, reads []*storage.Operation) error {
	if err := c.Client.Batch(ctx, reads...); err != nil {
		return err
	}
	for _, read := range reads {
		if i := slices.IndexFunc(c.move, func(op *storage.Operation) bool { return sets(op, read.Key) }); i >= 0 {
			read.Value = c.move[i].Value
		}
		if read.Value == nil {
			return errNoRequest
		}
	}
	return nil
}

// write includes the move, since the queue's state in ops no longer lists the old places.
func (c *queueClient) write(ctx context.Context, ops []*storage.Operation) error {
	if err := c.Client.Batch(ctx, slices.Concat(c.move, c.removal, ops)...); err != nil {
		return fmt.Errorf("%w: %w", errNotStored, err)
	}
	c.move, c.removal = nil, nil
	return nil
}

func sets(op *storage.Operation, key string) bool { return op.Type == storage.Set && op.Key == key }

func ofType(ops []*storage.Operation, want storage.OpType) []*storage.Operation {
	return slices.DeleteFunc(slices.Clone(ops), func(op *storage.Operation) bool { return op.Type != want })
}
