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

const (
	minDictionarySize = 32 << 10
	minChunkSize      = 2 << 10
	maxChunkSize      = 64 << 10
	pageSize          = 4 << 10
)

// Config describes a buffer.
type Config struct {
	// Size is the budget for all regions, from MinSize to MaxSize.
	Size int
	// Mapped is zeroed memory of that size that outlives the process, or nil.
	Mapped []byte
	// Drained says that somebody calls [Buffer.Drain].
	Drained bool
	// Block makes writers wait for the drain rather than overwrite undrained
	// records. It has no effect without Drained.
	Block bool
}

// A Buffer holds the latest records of a process. Its methods may be called
// concurrently.
//
// Each chunk is in exactly one place: in current, in shared, in the spare queue,
// in the sealed queue, or with a writer that is moving it between these. The
// queues have room for all chunks, so a send to one never blocks.
//
// Each counted record that was offered is in exactly one state: in the ring and
// not yet drained, drained, overwritten, or dropped.
type Buffer struct {
	// current[p] is the chunk that P p writes to, or nil before its first record.
	// Only a goroutine that is pinned to p may touch current[p]. There are half as
	// many places as chunks, so that some chunks always circulate.
	current []*chunk
	// largestWhole is the largest payload that is not written in fragments.
	largestWhole int
	// largest is the largest payload that is not dropped.
	largest int
	size    int
	run     uint64
	chunks  []chunk
	// spare queues empty chunks. sealed queues full ones, oldest first.
	spare, sealed chan *chunk

	// blocking says that writers wait for the drain.
	blocking bool
	// due is signalled when the drain should not wait for its next turn.
	due chan struct{}
	// chunksPerDue is how many chunks are begun between signals on due. It is zero
	// if there is no drain.
	chunksPerDue uint64
	closed       chan struct{}

	// The fields above never change after New. The padding keeps them off the
	// cache lines of the fields below, which do.
	_ [64]byte

	// lastSequence is the sequence number of the chunk that was begun last.
	lastSequence atomic.Uint64
	// lastFragmented is the number of the last record to be written in fragments.
	lastFragmented atomic.Uint64
	// horizon, overwritten and dropped are as in [Status].
	horizon     atomic.Int64
	overwritten Counter
	dropped     Counter
	// writerWakeup is closed and replaced whenever a waiting writer should look
	// again. A writer loads it before it looks, and so misses no change.
	writerWakeup atomic.Pointer[chan struct{}]

	// shared is the one chunk of all Ps that have no place in current.
	sharedMu sync.Mutex
	shared   *chunk

	// status is the status block of a mapped file, and nil on the heap.
	// statusSerial counts the writes to it. statusMu guards those writes.
	status       block
	statusMu     sync.Mutex
	statusSerial uint64

	dictionary dictionary
	open       openRegion
	drain      drainState
}

// New lays out a buffer. The dictionary gets 1/16 of the size, and the open
// region 1/8.
func New(c Config) *Buffer {
	b := &Buffer{
		size:     c.Size,
		run:      rand.Uint64(),
		blocking: c.Block && c.Drained,
		due:      make(chan struct{}, 1),
		closed:   make(chan struct{}),
	}
	b.writerWakeup.Store(new(make(chan struct{})))

	dictionarySize := max(c.Size/16, minDictionarySize)
	cells := c.Size / 8 / cellSize
	otherRegions := statusBlockSize + dictionarySize + headerSize + cells*cellSize
	ringBudget := c.Size - (otherRegions+pageSize-1)/pageSize*pageSize
	chunkSize := chunkSizeFor(ringBudget)
	ringSize := ringBudget / chunkSize * chunkSize

	b.open.init(cells)
	if c.Mapped == nil {
		b.layOutChunks(make([]byte, ringSize), chunkSize)
	} else {
		ringStart := c.Size - ringSize
		b.layOutOtherRegions(c.Mapped[:ringStart], cells)
		b.layOutChunks(c.Mapped[ringStart:], chunkSize)
		b.Publish()
	}
	b.largest = min(ringSize/4, maxPayload)
	if c.Drained {
		b.chunksPerDue = uint64(max(len(b.chunks)/16, 1))
	}
	return b
}

// chunkSizeFor returns a power of two that keeps the Ps' current chunks to a
// small share of the ring.
func chunkSizeFor(ringSize int) int {
	share := ringSize / (8 * max(runtime.GOMAXPROCS(0), 4))
	powerOfTwo := (1 << bits.Len(uint(share))) / 2
	return min(max(powerOfTwo, minChunkSize), maxChunkSize)
}

// layOutOtherRegions divides the part of a mapped file that comes before the
// ring. The dictionary takes up the slack, so that blocks cover the file.
func (b *Buffer) layOutOtherRegions(mem []byte, cells int) {
	cellsStart := len(mem) - headerSize - cells*cellSize

	b.status = newBlock(mem[:statusBlockSize], KindStatus, b.run, 0)
	b.status.setUsed(2 * statusSize)

	b.dictionary.mapped = newBlock(mem[statusBlockSize:cellsStart], KindDictionary, b.run, 0)

	open := newBlock(mem[cellsStart:], KindCells, b.run, 0)
	open.setUsed(cells * cellSize)
	b.open.mapped = open.body()
}

func (b *Buffer) layOutChunks(mem []byte, chunkSize int) {
	count := len(mem) / chunkSize
	b.chunks = make([]chunk, count)
	b.spare = make(chan *chunk, count)
	b.sealed = make(chan *chunk, count)
	ackBytes := chunkSize / minRecord / 8
	for i := range b.chunks {
		c := &b.chunks[i]
		c.block = newBlock(mem[i*chunkSize:][:chunkSize], KindChunk, b.run, ackBytes)
		c.body = c.block.body()
		c.index = uint32(i)
		c.buffer = b
		b.spare <- c
	}
	b.current = make([]*chunk, count/2)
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
		sum = sum.Plus(c.earlierUses)
		sum = sum.Plus(c.committed().counts())
		c.mu.Unlock()
	}
	return sum
}

// Close releases the writers that wait for the drain. From then on they overwrite.
func (b *Buffer) Close() {
	close(b.closed)
	b.Publish()
}
