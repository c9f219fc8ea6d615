package ring

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAFileKnowsTheTimeCloselyOnlyWhileARecordIsOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		file := make([]byte, MinSize)
		b := New(Config{Size: MinSize, Mapped: file})
		go b.Beat(t.Context().Done())
		// beatsIn counts the different times that the file has in a while, and checks their age.
		beatsIn := func(while, oldest time.Duration) int {
			times := map[int64]bool{}
			for range while / (10 * time.Millisecond) {
				time.Sleep(10 * time.Millisecond)
				synctest.Wait()
				b.status.mu.Lock()
				status, _ := parseStatus(b.status.mapped.body(), 2)
				b.status.mu.Unlock()
				times[status.Time] = true
				if age := time.Since(time.Unix(0, status.Time)); age > oldest {
					t.Fatalf("the file's time is %v old, want %v at most", age, oldest)
				}
			}
			return len(times)
		}
		show := func(s *Slot) {
			s.Lock()
			defer s.Unlock()
			s.Record = []byte("an open record")
			b.Show(s)
		}

		show(&Slot{Lasting: true})
		if n := beatsIn(10400*time.Millisecond, time.Second); n > 13 {
			t.Errorf("%d beats in 10 seconds of rest", n)
		}
		show(new(Slot))
		beatsIn(3*time.Second, 100*time.Millisecond)
	})
}

func TestAFileTellsOfHiddenRecordsWithoutABeat(t *testing.T) {
	file := make([]byte, MinSize)
	b := New(Config{Size: MinSize, Mapped: file})
	for b.Status().Hidden == 0 {
		s := &Slot{Record: make([]byte, 1000)}
		s.Lock()
		b.Show(s)
		s.Unlock()
	}
	runs, _, _ := Scan(file)
	if got, want := runs[0].Status.Hidden, b.Status().Hidden; got != want {
		t.Errorf("the file tells of %d hidden records, want %d", got, want)
	}
}
