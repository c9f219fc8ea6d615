package ring

import (
	"errors"
	"io"
	"sync"
)

// HeadSize is how much of a recording's start has its status, and tells whether it is mapped.
const HeadSize = statusBlockSize + headerSize

// A File is where a recording is stored.
type File interface {
	io.ReaderAt
	io.WriterAt
}

// A Ledger notes in the mapped file of a process that has ended what has been sent
// since. The file must hold one run, of this version of the format. Its methods may be
// called concurrently.
type Ledger struct {
	mu   sync.Mutex
	file File
}

// NewLedger returns the ledger of a file, whose lock the caller holds.
func NewLedger(file File) *Ledger { return &Ledger{file: file} }

// Acknowledge is [Buffer.Acknowledge] for records that [Scan] found in the file, open
// ones included. The destination must be one that the file tracks.
func (l *Ledger) Acknowledge(destination int, records []Position, refused Counts) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	byHome := map[uint32][]Position{}
	for _, p := range records {
		byHome[p.home] = append(byHome[p.home], p)
	}
	delete(byHome, 0) // The file was cut off before their bitmaps.
	for _, neighbors := range byHome {
		if err := l.acknowledge(destination, neighbors); err != nil {
			return err
		}
	}
	if refused == (Counts{}) {
		return nil
	}
	return l.changeStatus(func(s *Status) {
		d := &s.Deliveries[destination]
		d.Refused = d.Refused.Plus(refused)
	})
}

// acknowledge marks records that have one home.
func (l *Ledger) acknowledge(destination int, records []Position) error {
	first := records[0]
	if first.Sequence == 0 {
		return l.change(int64(first.home)+atCellAcks, 1, func(acks []byte) { acks[0] |= 1 << destination })
	}
	size := int(first.bitmapSize)
	return l.change(int64(first.home)+int64(destination*size), size, func(bitmap []byte) {
		for _, p := range records {
			ackBitmaps{bitmap, size}.set(0, p.Offset)
		}
	})
}

// SetFlags adds to the flags of the file's status.
func (l *Ledger) SetFlags(flags Flags) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.changeStatus(func(s *Status) { s.Flags |= flags })
}

// changeStatus replaces the older copy of the status by a changed one of the newer.
func (l *Ledger) changeStatus(change func(*Status)) error {
	copies := make([]byte, 2*statusSize)
	if _, err := l.file.ReadAt(copies, headerSize); err != nil {
		return err
	}
	status, serial := parseStatus(copies, Version)
	if serial == 0 {
		return errors.New("the recording's status is damaged")
	}
	change(&status)
	serial++
	status.put(copies, serial)
	_, err := l.file.WriteAt(copies[:statusSize], headerSize+int64(serial%2*statusSize))
	return err
}

// change rewrites some bytes of the file.
func (l *Ledger) change(offset int64, size int, change func([]byte)) error {
	data := make([]byte, size)
	if _, err := l.file.ReadAt(data, offset); err != nil {
		return err
	}
	change(data)
	_, err := l.file.WriteAt(data, offset)
	return err
}
