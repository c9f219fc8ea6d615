package keepserverexporter

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"

	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/spanmark/spanmark/internal/collector/journal"
	"github.com/spanmark/spanmark/internal/collector/noticelog"
)

// An archive keeps the notices of a board in a store, which has these keys:
//
//	head     JSON: the version of this layout, and the range of the batches' numbers
//	batch/N  the notices that one request added, as OTLP logs in protobuf
//
// It is not safe for concurrent use.
type archive struct {
	store journal.Store
	head  archiveHead
	// sizes counts the notices of each batch, the oldest first, and total is their sum.
	sizes []int
	total int
}

// An archiveHead says that the batches from First to before End are stored.
type archiveHead struct {
	Version int    `json:"version"`
	First   uint64 `json:"first"`
	End     uint64 `json:"end"`
}

const (
	archiveVersion = 1
	headKey        = "head"
)

func batchKey(number uint64) string { return "batch/" + strconv.FormatUint(number, 10) }

// openArchive returns the stored notices too, and counts the batches that cannot be read.
func openArchive(ctx context.Context, store journal.Store) (_ *archive, _ []noticelog.Entry, damaged int, _ error) {
	a := &archive{store: store, head: archiveHead{Version: archiveVersion}}
	text, err := store.Get(ctx, headKey)
	if err == nil && text != nil {
		err = json.Unmarshal(text, &a.head)
	}
	if err != nil {
		return nil, nil, 0, err
	}
	if a.head.Version != archiveVersion {
		return nil, nil, 0, fmt.Errorf("the notices have layout %d, and this release reads %d",
			a.head.Version, archiveVersion)
	}

	var all []noticelog.Entry
	for number := a.head.First; number < a.head.End; number++ {
		encoded, err := store.Get(ctx, batchKey(number))
		if err != nil {
			return nil, nil, 0, err
		}
		var entries []noticelog.Entry
		if logs, err := new(plog.ProtoUnmarshaler).UnmarshalLogs(encoded); err == nil {
			entries, _ = noticelog.Decode(logs)
		}
		if len(entries) == 0 {
			damaged++
		}
		all = append(all, entries...)
		a.sizes = append(a.sizes, len(entries))
		a.total += len(entries)
	}
	return a, all, damaged, nil
}

// append stores a batch. In the same write it deletes the batches that have none of the
// latest notices, of which the board holds so many. After an error, nothing has changed.
func (a *archive) append(ctx context.Context, entries []noticelog.Entry, held int) error {
	encoded, err := new(plog.ProtoMarshaler).MarshalLogs(noticelog.Encode(entries))
	if err != nil {
		return err
	}
	changes := []journal.Change{{Key: batchKey(a.head.End), Value: encoded}}
	head, sizes, total := a.head, a.sizes, a.total+len(entries)
	head.End++
	for len(sizes) > 0 && total-sizes[0] >= held {
		changes = append(changes, journal.Change{Key: batchKey(head.First)})
		total -= sizes[0]
		sizes = sizes[1:]
		head.First++
	}
	text, err := json.Marshal(head)
	if err != nil {
		return err
	}
	if err := a.store.Write(ctx, append(changes, journal.Change{Key: headKey, Value: text})); err != nil {
		return err
	}
	sizes = append(sizes, len(entries))
	a.head, a.sizes, a.total = head, sizes, total
	return nil
}
