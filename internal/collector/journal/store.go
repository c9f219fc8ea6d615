package journal

import (
	"context"
	"fmt"
)

// A Store has values under keys.
type Store interface {
	// Get returns nil if the key is not there.
	Get(ctx context.Context, key string) ([]byte, error)
	// Write makes all changes or none.
	Write(ctx context.Context, changes []Change) error
	Close(ctx context.Context) error
}

// A Change sets a key, or deletes it if Value is nil.
type Change struct {
	Key   string
	Value []byte
}

// The root module may not require the Collector's packages component and storage.
// So the rest of this file takes their types as type parameters.

// A Client is a storage.Client, whose Op is a *storage.Operation.
type Client[Op any] interface {
	Get(ctx context.Context, key string) ([]byte, error)
	Batch(ctx context.Context, ops ...Op) error
	Close(ctx context.Context) error
}

// Connect returns the store that the extension of the given name has for one component:
//
//	journal.Connect[storage.Client](ctx, host.GetExtensions(), *config.Storage,
//		component.KindProcessor, id, storage.SetOperation, storage.DeleteOperation)
func Connect[C Client[Op], Op, Kind, Component any, ID comparable](
	ctx context.Context, extensions map[ID]Component, name ID,
	kind Kind, owner ID, set func(string, []byte) Op, remove func(string) Op,
) (Store, error) {
	extension, ok := any(extensions[name]).(interface {
		GetClient(context.Context, Kind, ID, string) (C, error)
	})
	if !ok {
		return nil, fmt.Errorf("storage: %v is not a storage extension listed in service::extensions", name)
	}
	client, err := extension.GetClient(ctx, kind, owner, "journal")
	if err != nil {
		return nil, fmt.Errorf("storage: %w; if another Collector or pipeline uses it, "+
			"give each Collector its own folder, and each pipeline's %v its own name", err, owner)
	}
	return clientStore[Op]{client, set, remove}, nil
}

type clientStore[Op any] struct {
	Client[Op]
	set    func(string, []byte) Op
	remove func(string) Op
}

func (s clientStore[Op]) Write(ctx context.Context, changes []Change) error {
	ops := make([]Op, len(changes))
	for i, c := range changes {
		if c.Value == nil {
			ops[i] = s.remove(c.Key)
		} else {
			ops[i] = s.set(c.Key, c.Value)
		}
	}
	return s.Batch(ctx, ops...)
}
