package ring

import (
	"math/bits"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
)

// The bounds of a buffer's size.
const (
	MinSize = 128 << 10
	MaxSize = 1<<31 - 1
)

// Config describes a buffer.
type Config struct {
	// Size is the budget for all regions, from MinSize to MaxSize.
	Size int
	// Mapped is zeroed memory of that size that outlives the process, or nil.
	Mapped []byte
	// Drained says that somebody calls [Buffer.Drain].
	Drained bool
	// Block makes writers wait for the drain rather than overwrite what it has
	// not read.
	Block bool
}

// A Buffer holds the latest records of a process. Its methods may be called
// concurrently.
type Buffer struct {
	// current[p] is the chunk that P p writes to, and is touched only while pinned.
	// It has at most half as many places as there are chunks, so that some always
	// circulate. Further Ps take turns at one shared chunk.
	current []*chunk
	// largestWhole is the largest payload that is not written in fragments.
	largestWhole int
	largest      int
	size         int
	run          uint64
	chunks       []chunk
	// spare holds empty chunks, and sealed full ones, oldest first.
	spare, sealed chan *chunk

	blocking bool
	// due is signalled when the drain should not wait for its next turn.
	due       chan struct{}
	duePeriod uint64
	closed    chan struct{}

	_           [64]byte // Writers read what is above, and seldom write what is below.
	sequence    atomic.Uint64
	fragmented  atomic.Uint64
	horizon     atomic.Int64
	overwritten Counter
	dropped     Counter
	// progress is closed and replaced whenever a waiting writer should look again.
	progress atomic.Pointer[chan struct{}]

	sharing sync.Mutex
	shared  *chunk

	status     block
	publishing sync.Mutex
	published  uint64

	dictionary dictionary
	open       openRegion
	drain      drain
}

// New lays out a buffer. The dictionary gets 1/16 of the size, and the open
// region 1/8.
func New(c Config) *Buffer {
	b := &Buffer{run: rand.Uint64(), blocking: c.Block && c.Drained, due: make(chan struct{}, 1), closed: make(chan struct{})}
	b.progress.Store(new(make(chan struct{})))
	dictionarySize, cells := max(c.Size/16, 32<<10), c.Size/8/cellSize
	ringStart := (statusBlock + dictionarySize + headerSize + cells*cellSize + 4095) &^ 4095
	chunkSize := chunkSizeFor(c.Size - ringStart)
	ringSize := (c.Size - ringStart) / chunkSize * chunkSize
	b.size = c.Size

	b.open.init(cells)
	if c.Mapped == nil {
		b.layChunks(make([]byte, ringSize), chunkSize)
	} else {
		// The dictionary takes up the slack, so that blocks cover the file.
		ringStart = c.Size - ringSize
		cellsStart := ringStart - headerSize - cells*cellSize
		b.status = newBlock(c.Mapped[:statusBlock], KindStatus, b.run, 0)
		b.status.setUsed(2 * statusSize)
		b.dictionary.mapped = newBlock(c.Mapped[statusBlock:cellsStart], KindDictionary, b.run, 0)
		open := newBlock(c.Mapped[cellsStart:ringStart], KindCells, b.run, 0)
		open.setUsed(cells * cellSize)
		b.open.mapped = open.body()
		b.layChunks(c.Mapped[ringStart:], chunkSize)
		b.Publish()
	}
	b.largest = min(ringSize/4, maxPayload)
	if c.Drained {
		b.duePeriod = uint64(max(len(b.chunks)/16, 1))
	}
	return b
}

// chunkSizeFor keeps the chunks that the Ps are writing to a small share of the ring.
func chunkSizeFor(ringSize int) int {
	share := ringSize / (8 * max(runtime.GOMAXPROCS(0), 4))
	return min(max(1<<bits.Len(uint(share))>>1, 2<<10), 64<<10)
}

func (b *Buffer) layChunks(mem []byte, chunkSize int) {
	b.chunks = make([]chunk, len(mem)/chunkSize)
	b.spare, b.sealed = make(chan *chunk, len(b.chunks)), make(chan *chunk, len(b.chunks))
	for i := range b.chunks {
		c := &b.chunks[i]
		c.block = newBlock(mem[i*chunkSize:][:chunkSize], KindChunk, b.run, chunkSize/minRecord/8)
		c.body, c.index, c.buffer = c.block.body(), uint32(i), b
		b.spare <- c
	}
	b.current = make([]*chunk, len(b.chunks)/2)
	b.largestWhole = len(b.chunks[0].body)/4 - frameSize
}

// Run returns the random number that tells this buffer's records from all others.
func (b *Buffer) Run() uint64 { return b.run }

// Largest returns the size of the largest record that the buffer takes: a
// quarter of the ring.
func (b *Buffer) Largest() int { return b.largest }

// Written counts every record that was offered, whatever became of it.
func (b *Buffer) Written() Counts {
	sum := b.dropped.Load()
	for i := range b.chunks {
		c := &b.chunks[i]
		c.mu.Lock()
		sum = sum.Plus(c.earlier).Plus(c.committed().counts())
		c.mu.Unlock()
	}
	return sum
}

// Close releases the writers that wait for the drain. From then on they overwrite.
func (b *Buffer) Close() {
	close(b.closed)
	b.Publish()
}
