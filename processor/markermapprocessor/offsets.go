package markermapprocessor

import (
	"context"
	"encoding/json"
	"maps"
	"strconv"
	"sync"

	"go.opentelemetry.io/collector/client"

	"github.com/spanmark/spanmark/internal/collector/journal"
)

// offsets follows the Kafka messages that come to the processor. A gap in a partition's
// offsets means that another mapper read what lies between, and so perhaps the ends of
// starts that are held here. Those starts would take the next ends of their name instead.
// So each gap begins a new epoch of the partition: see [mapper.Stream.SetEpoch].
type offsets struct {
	mu          sync.Mutex
	byPartition map[string]position
}

// A position is how far a partition has been read. With storage it outlasts a restart.
type position struct {
	Offset int64 `json:"offset"`
	// Epoch is the offset after the latest gap, or zero.
	Epoch int64 `json:"epoch,omitzero"`
}

// epochOf notes the offset of a request, and returns its epoch. That is zero if it is not from Kafka.
func (o *offsets) epochOf(ctx context.Context, stored *journal.Journal) (int64, error) {
	md := client.FromContext(ctx).Metadata
	offset, err := strconv.ParseInt(first(md.Get("kafka.offset")), 10, 64)
	if err != nil {
		return 0, nil
	}
	partition := "kafka/" + first(md.Get("kafka.topic")) + "/" + first(md.Get("kafka.partition"))

	o.mu.Lock()
	defer o.mu.Unlock()
	at, known := o.byPartition[partition]
	if !known {
		value, err := stored.Value(partition)
		if err != nil {
			return 0, err
		}
		known = json.Unmarshal(value, &at) == nil
	}
	if known && offset > at.Offset+1 {
		at.Epoch = offset
	}
	at.Offset = offset
	o.byPartition[partition] = at
	value, _ := json.Marshal(at) // Numbers have no way to fail.
	return at.Epoch, stored.SetValue(partition, value)
}

func first(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return values[0]
}

// epochKey is the key of a stored request's metadata that has its epoch, unless that is zero.
const epochKey = "spanmark.epoch"

func withEpoch(metadata map[string][]string, epoch int64) map[string][]string {
	if epoch == 0 {
		return metadata
	}
	metadata = maps.Clone(metadata)
	metadata[epochKey] = []string{strconv.FormatInt(epoch, 10)}
	return metadata
}

func epochIn(metadata map[string][]string) int64 {
	epoch, _ := strconv.ParseInt(first(metadata[epochKey]), 10, 64) // It is zero if it is missing.
	return epoch
}
