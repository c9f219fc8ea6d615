package rundir_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/internal/recorder/rundir"
)

// recordsIn returns those of the ring.
func recordsIn(content io.Reader) (records []ring.Record, err error) {
	data, err := io.ReadAll(content)
	if err != nil {
		return nil, err
	}
	runs, damage, err := ring.Scan(data)
	if err != nil || len(damage) > 0 {
		return nil, errors.Join(err, errors.New("the file is not whole"))
	}
	runs[0].Visit(func(r ring.Record) { records = append(records, r) })
	return records, nil
}

// acknowledgeOne notes the first record that is owed as sent. It reports whether there was one.
func acknowledgeOne(path string) (found bool, err error) {
	claim, err := rundir.NewClaim(path)
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, claim.Release()) }()
	records, err := recordsIn(claim.Content())
	i := slices.IndexFunc(records, func(r ring.Record) bool { return r.Acks == 0 })
	if i < 0 {
		return false, err
	}
	return true, claim.Acknowledge(0, []ring.Position{records[i].Position}, ring.Counts{})
}

// acknowledgeAll claims a file anew for each record, and returns how many it found owed.
func acknowledgeAll(t *testing.T, path string) (count int) {
	for {
		switch found, err := acknowledgeOne(path); {
		case errors.Is(err, rundir.ErrHeld):
		case err != nil:
			t.Error(err)
			return count
		case !found:
			return count
		default:
			count++
		}
	}
}

func TestAnEndedFileShrinksAndKeepsItsModeAndTime(t *testing.T) {
	h := newHistory(t)
	name := h.run(crashedRun)
	must(t, os.Chmod(h.path(name), 0o664))
	before := h.stat(name)
	h.shrinkAll()
	h.expect(name)
	if after := h.stat(name); after.Size() > 4000 || after.Mode() != before.Mode() || !after.ModTime().Equal(h.now) {
		t.Errorf("it has %d bytes, the mode %v and the time %v", after.Size(), after.Mode(), after.ModTime())
	}
}

func TestAFileIsReadOnce(t *testing.T) {
	for name, spans := range map[string]int{"shrunk": 1, "too full to shrink": fullRing} {
		t.Run(name, func(t *testing.T) {
			h := newHistory(t)
			owing := h.run(run{spans: spans, exports: true})
			before := h.stat(owing)
			h.shrinkAll()
			if isSame := os.SameFile(before, h.stat(owing)); isSame != (spans == fullRing) {
				t.Errorf("it is the same file: %t", isSame)
			}
			// Whoever read the records now would find that there are none.
			data, err := os.ReadFile(h.path(owing))
			must(t, err)
			clear(data[ring.HeadSize:])
			must(t, os.WriteFile(h.path(owing), data, 0o600))
			must(t, os.Chtimes(h.path(owing), h.now, h.now))
			h.checkOrderOfRemoval([]string{h.run(deliveredRun), owing}, h.add("run", []byte{0}))
		})
	}
}

func TestADamagedFileStaysAsItIsAndIsJudgedByWhatIsLeft(t *testing.T) {
	h := newHistory(t)
	content := killedRun.content(t)[:bufferSize-1]
	damaged := h.add("run", content)
	h.shrinkAll()
	if after, err := os.ReadFile(h.path(damaged)); err != nil || !bytes.Equal(after, content) {
		t.Errorf("it has changed: %v", err)
	}
	h.checkOrderOfRemoval([]string{h.snapshot(100), damaged}, h.add("run", []byte{0}), h.snapshot(1))
}

func TestAClaimedFileIsNeitherShrunkNorRemoved(t *testing.T) {
	h := newHistory(t)
	claimed, newest := h.run(owingRun), h.run(emptyRun)
	claim, err := rundir.NewClaim(h.path(claimed))
	must(t, err)
	must(t, rundir.Prune(h.dir, 0))
	must(t, claim.Release())
	h.expect(claimed, newest)
	if size := h.sizeOf(claimed); size != bufferSize {
		t.Errorf("it has %d bytes", size)
	}
}

func TestAFileThatWasJustShutDownShrinksOnlyForTheBudget(t *testing.T) {
	h := newHistory(t)
	older, newer := h.run(run{spans: 1, awaitsReport: true}), h.run(run{spans: 1, awaitsReport: true})
	before := h.stat(older)
	h.shrinkAll()
	if !os.SameFile(before, h.stat(older)) {
		t.Error("the file was replaced, though the report of a panic may be on its way")
	}
	must(t, rundir.Prune(h.dir, bufferSize/2))
	h.expect(older, newer)
}

func TestNoAcknowledgementIsLostToAShrinkAtTheSameTime(t *testing.T) {
	const spans = 5
	content := run{spans: spans, exports: true}.content(t)
	for range 30 {
		h := newHistory(t)
		name := h.add("run", content)
		var others sync.WaitGroup
		for range 3 {
			others.Go(func() {
				if err := rundir.Prune(h.dir, 1<<30); err != nil {
					t.Error(err)
				}
			})
		}
		sent := acknowledgeAll(t, h.path(name))
		others.Wait()
		if sent += acknowledgeAll(t, h.path(name)); sent != spans {
			t.Fatalf("%d spans were sent, want %d", sent, spans)
		}
		h.expect(name)
	}
}
