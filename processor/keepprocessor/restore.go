package keepprocessor

import (
	"errors"
	"fmt"
	"os"

	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// restore makes a folder the keeper's, and takes up what an earlier run left in it. The spans
// are copied to a new ring, which may have another size. A kill meanwhile leaves the old one.
func (k *keeper) restore(f *folder) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.folder = f
	run, err := k.readRing()
	if err != nil {
		return fmt.Errorf("%s: %w", f.ringPath(), err)
	}
	parcels, err := k.readParcels()
	if err != nil {
		return err
	}
	if run.Chunks() == 0 && len(parcels) == 0 {
		return nil
	}
	err = k.makeHold(func() {
		texts := k.readNotes(run)
		unrecorded := k.recallParcels(parcels)
		k.copyRecords(run, texts)
		k.addReceipts(unrecorded)
		parcels = append(parcels, k.sealParcels()...)
	})
	if err != nil {
		return err
	}
	for _, p := range parcels {
		k.post(p)
	}
	return nil
}

// readRing returns an empty run if there is no ring, or nothing can be read of it.
func (k *keeper) readRing() (*ring.Run, error) {
	data, err := k.folder.readRing()
	if data == nil || err != nil {
		return new(ring.Run), err
	}
	runs, damage, err := ring.Scan(data)
	if err != nil {
		return nil, err
	}
	if len(runs) == 0 {
		runs = append(runs, new(ring.Run))
	}
	err = checkFormat(runs[0])
	if errors.Is(err, errLaterVersion) {
		return nil, err
	}
	if err != nil {
		k.loseUnknown(k.folder.ringPath(), err)
		return new(ring.Run), nil
	}
	if len(damage) > 0 {
		k.loseUnknown(k.folder.ringPath(), fmt.Errorf("%w: %s", errDamaged, damage[0]))
	}
	return runs[0], nil
}

// loseUnknown counts one span for damage that hides how many it has taken.
func (k *keeper) loseUnknown(path string, err error) {
	k.lose(lostDamaged, 1, fmt.Errorf("%s: %w", path, err))
}

// readParcels puts damaged files aside.
func (k *keeper) readParcels() (parcels []*parcel, err error) {
	paths, err := k.folder.parcelPaths()
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		p, err := parseParcel(data)
		if errors.Is(err, errDamaged) {
			k.loseUnknown(path, err)
			err = os.Rename(path, path+damagedSuffix)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if p != nil {
			p.path = path
			parcels = append(parcels, p)
		}
	}
	return parcels, nil
}

// readNotes recalls the receipts of a stored ring, and returns its texts.
func (k *keeper) readNotes(run *ring.Run) map[uint64]string {
	texts := map[uint64]string{}
	run.Visit(func(r ring.Record) {
		if id, text, isText := parseTextRecord(r.Payload); isText {
			texts[id] = text
		} else if receipt, isReceipt := parseReceipt(r.Payload); isReceipt {
			k.recall(receipt)
		}
	})
	return texts
}

// recallParcels returns the receipts that a kill has kept from the ring.
func (k *keeper) recallParcels(parcels []*parcel) (unrecorded []receipt) {
	for _, p := range parcels {
		for _, r := range p.receipts {
			if lastDigest := r.digests[len(r.digests)-1]; !k.packer.packed.Has(lastDigest) {
				unrecorded = append(unrecorded, r)
			}
			k.recall(r)
		}
	}
	return unrecorded
}

func (k *keeper) recall(r receipt) {
	k.traces.Restore(r.traceID, r.reason)
	for _, digest := range r.digests {
		k.packer.packed.Put(digest, struct{}{})
	}
}

// copyRecords holds the spans of a stored ring that have not left, or packs them if their trace is kept.
func (k *keeper) copyRecords(run *ring.Run, texts map[uint64]string) {
	var toHold []heldSpan
	var orphans int64
	origins := map[textIDs]*origin{}
	run.Visit(func(r ring.Record) {
		if receipt, isReceipt := parseReceipt(r.Payload); isReceipt {
			k.holdAll(toHold)
			toHold = toHold[:0]
			k.hold.addReceipt(receipt)
		}
		span, ids, isSpan := parseSpanRecord(r.Payload)
		if !isSpan || r.Acks != 0 {
			return
		}
		if origins[ids] == nil {
			origins[ids] = originOf(ids, texts)
		}
		span.origin = origins[ids]
		switch reason := k.traces.ReasonOf(span.traceID); {
		case span.origin == nil:
			orphans++
		case reason == keep.NotKept:
			toHold = append(toHold, span)
		default:
			k.packer.add(span, reason)
		}
	})
	k.holdAll(toHold)
	if orphans > 0 {
		k.lose(lostDamaged, orphans, fmt.Errorf("%s lacks their resource or scope", k.folder.ringPath()))
	}
}
