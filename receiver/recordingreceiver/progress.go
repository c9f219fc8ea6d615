package recordingreceiver

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io/fs"
	"os"
	"slices"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/extension/xextension/storage"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// A stamp tells one state of a file from the next.
type stamp struct {
	Size    int64 `json:"size"`
	ModTime int64 `json:"mod_time"`
}

func stampOf(info fs.FileInfo) stamp { return stamp{info.Size(), info.ModTime().UnixNano()} }

// progress is how much of a file the pipeline has taken. It counts spans, not
// bytes, since most formats can be read only from their start.
type progress struct {
	// Spans is how many were offered, and Digest stands for them. The rest of the
	// progress counts only if the file still begins with just those.
	Spans  int    `json:"spans"`
	Digest []byte `json:"digest"`
	// Owed has those of them that the pipeline did not take, in order.
	Owed []spanRange `json:"owed,omitempty"`
	// Dropped is how many of the others a backend rejected. Which they are is not known.
	Dropped int `json:"dropped,omitzero"`
	// Unconfirmed says that some were taken which a backend is not known to have.
	Unconfirmed bool `json:"unconfirmed,omitzero"`
	// Done is the state in which all of the file was taken, if it was.
	Done stamp `json:"done,omitzero"`
}

// A spanRange is the spans of a file whose numbers are From or more, and less than To.
type spanRange struct {
	From int `json:"from"`
	To   int `json:"to"`
}

func (r spanRange) isEmpty() bool { return r.From >= r.To }

// owedIn returns the parts of a batch that are owed.
func (p *progress) owedIn(batch spanRange) (parts []spanRange) {
	for _, owed := range p.Owed {
		part := spanRange{From: max(owed.From, batch.From), To: min(owed.To, batch.To)}
		if !part.isEmpty() {
			parts = append(parts, part)
		}
	}
	return parts
}

// replaceOwed notes that of a part, as owedIn returned it, only some spans are left.
func (p *progress) replaceOwed(part spanRange, left []spanRange) {
	i := slices.IndexFunc(p.Owed, func(owed spanRange) bool { return owed.To > part.From })
	before := spanRange{From: p.Owed[i].From, To: part.From}
	after := spanRange{From: part.To, To: p.Owed[i].To}
	rest := slices.Concat([]spanRange{before}, left, []spanRange{after})
	p.Owed = slices.Replace(p.Owed, i, i+1, slices.DeleteFunc(rest, spanRange.isEmpty)...)
}

// A tally follows the spans of one reading of a file.
type tally struct {
	spans int
	hash  hash.Hash
	buf   []byte
}

func newTally() *tally { return &tally{hash: sha256.New()} }

// add includes the end time, so that a span that was unfinished in an earlier
// state of the file differs from the finished one.
func (t *tally) add(s ptrace.Span) {
	trace, id := s.TraceID(), s.SpanID()
	t.buf = append(append(t.buf[:0], trace[:]...), id[:]...)
	t.buf = binary.LittleEndian.AppendUint64(t.buf, uint64(s.EndTimestamp()))
	t.hash.Write(t.buf)
	t.spans++
}

func (t *tally) digest() []byte { return t.hash.Sum(nil) }

// storedVersion is that of the progress that is saved. Each has a file in testdata.
const storedVersion = 2

type storedProgress struct {
	Version int `json:"version"`
	progress
}

// A store keeps each file's progress across restarts, under its absolute path.
type store struct{ storage.Client }

func openStore(ctx context.Context, host component.Host, name *component.ID, owner component.ID) (store, error) {
	if name == nil {
		return store{storage.NewNopClient()}, nil
	}
	extension, ok := host.GetExtensions()[*name].(storage.Extension)
	if !ok {
		return store{}, fmt.Errorf("%q is not a storage extension listed in service::extensions", name)
	}
	client, err := extension.GetClient(ctx, component.KindReceiver, owner, "")
	return store{client}, err
}

func (s store) load(ctx context.Context, path string) (progress, error) {
	data, err := s.Get(ctx, path)
	if err != nil || data == nil {
		return progress{}, err
	}
	var stored storedProgress
	if err := json.Unmarshal(data, &stored); err != nil {
		return progress{}, err
	}
	switch stored.Version {
	case 1:
		return fromVersion1(stored.progress), nil
	case storedVersion:
		return stored.progress, nil
	}
	return progress{}, fmt.Errorf(
		"the progress of %s has version %d, and this release reads up to %d; the file is sent again",
		path, stored.Version, storedVersion)
}

// fromVersion1 converts progress that knew of no confirmation, and that counted the spans
// of a refused batch as dropped. If those are all, as with a wrong credential, they are sent.
func fromVersion1(p progress) progress {
	if p.Dropped > 0 && p.Dropped >= p.Spans {
		return progress{}
	}
	p.Unconfirmed = p.Spans > 0
	return p
}

func (s store) save(ctx context.Context, path string, p progress) error {
	data, err := json.Marshal(storedProgress{storedVersion, p})
	if err != nil {
		return err
	}
	// What the pipeline took is noted even if shutdown has begun meanwhile.
	return s.Set(context.WithoutCancel(ctx), path, data)
}

// prune forgets the files that were deleted while the Collector was down.
func (s store) prune(ctx context.Context) error {
	walker, ok := s.Client.(storage.Walker)
	if !ok {
		return nil
	}
	return walker.Walk(ctx, func(path string, _ []byte) ([]*storage.Operation, error) {
		if isGone(path) {
			return []*storage.Operation{storage.DeleteOperation(path)}, nil
		}
		return nil, nil
	})
}

func isGone(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}
