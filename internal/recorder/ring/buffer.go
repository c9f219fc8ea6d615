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
	// Destinations is the number of readers of the sampled records.
	Destinations int
	// Flight gives unsampled records a tier and a reader of their own. It has no
	// effect without a destination.
	Flight bool
	// Block makes writers wait for the readers rather than overwrite undrained
	// records. It has no effect without a destination.
	Block bool
	// Serial is for a user that writes one record at a time, and opens no [Slot]. All Ps
	// then share a chunk, so records are overwritten in the order in which they were written.
	// The ring gets the room of the open region, and most of the dictionary's.
	Serial bool
	// Service and Flags are as in [Status].
	Service uint64
	Flags   Flags
}

// A Buffer holds the latest records of a process. Its methods may be called
// concurrently.
//
// Each chunk is in exactly one place: in current, shared by a tier's writers, in a
// tier's queue, lent to the open region, or with whoever is moving it between these.
//
// For each reader, each counted record that was offered is in exactly one state: in
// the ring and not yet drained, drained, overwritten, or dropped.
type Buffer struct {
	// current[t][p] is the chunk of tier t that P p writes to, or nil before its first
	// record. Only a goroutine that is pinned to p may touch it. There are fewer
	// places than chunks, so that some chunks always circulate. In a buffer with one
	// tier, both slices are the same.
	current [2][]*chunk
	// tiers is indexed as current is, and has the same tier twice if there is only one.
	tiers [2]*tier
	// largestWhole is the largest payload that is not written in fragments.
	largestWhole int
	// largest is the largest payload that is not dropped.
	largest int
	size    int
	run     uint64
	chunks  []chunk
	// tracked is the number of destinations whose acknowledgements are stored.
	tracked int
	// reserve is the number of chunks that a tier never gives to the other.
	reserve int

	// blocking says that writers wait for the readers.
	blocking bool
	// chunksPerDue is how many chunks a tier begins between signals to its readers.
	chunksPerDue int
	closed       chan struct{}
	// heart changes a few times a second at most.
	heart heart

	// The other fields above never change after New. The padding keeps them off the
	// cache lines of the fields below, which do.
	_ [64]byte

	// lastSequence is the sequence number of the chunk that was begun last.
	lastSequence atomic.Uint64
	// lastFragmented is the number of the last record to be written in fragments.
	lastFragmented atomic.Uint64
	dropped        Counter
	// writerWakeup is closed and replaced whenever a waiting writer should look
	// again. A writer loads it before it looks, and so misses no change.
	writerWakeup atomic.Pointer[chan struct{}]
	// queuesMu guards the queues and sizes of both tiers.
	queuesMu sync.Mutex

	status     statusKeeper
	dictionary dictionary
	open       openRegion
}

// New lays out a buffer. The dictionary gets 1/16 of the size, and the open
// region 1/8.
func New(c Config) *Buffer {
	b := &Buffer{
		size:     c.Size,
		run:      rand.Uint64(),
		tracked:  min(max(c.Destinations, 1), MaxTracked),
		blocking: c.Block && c.Destinations > 0,
		closed:   make(chan struct{}),
		heart:    heart{wake: make(chan struct{}, 1)},
	}
	b.writerWakeup.Store(new(make(chan struct{})))
	b.status.known = Status{
		Service: c.Service, Flags: c.Flags, Destinations: min(c.Destinations, MaxTracked), Size: uint64(c.Size),
	}

	tiers := 1
	if c.Flight && c.Destinations > 0 {
		tiers = 2
	}
	dictionarySize := max(c.Size/16, minDictionarySize)
	cells := c.Size / 8 / cellSize
	if c.Serial {
		dictionarySize, cells = minDictionarySize, 0
	}
	otherRegions := statusBlockSize + dictionarySize + headerSize + cells*cellSize
	ringBudget := c.Size - (otherRegions+pageSize-1)/pageSize*pageSize
	chunkSize := chunkSizeFor(ringBudget / tiers)
	ringSize := ringBudget / chunkSize * chunkSize

	if c.Mapped == nil {
		b.layOutChunks(make([]byte, ringSize), chunkSize, c.Destinations)
	} else {
		ringStart := c.Size - ringSize
		b.layOutOtherRegions(c.Mapped[:ringStart], cells)
		b.layOutChunks(c.Mapped[ringStart:], chunkSize, c.Destinations)
		b.Publish()
	}
	b.open.init(b, cells)
	b.largest = min(ringSize/4, maxPayload)
	if tiers == 1 {
		b.makeOneTier(c.Destinations)
	} else {
		b.makeTwoTiers(c.Destinations)
	}
	if c.Serial {
		b.current = [2][]*chunk{}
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

	b.status.mapped = newBlock(mem[:statusBlockSize], KindStatus, b.run, 0)
	b.status.mapped.setUsed(2 * statusSize)

	b.dictionary.mapped = newBlock(mem[statusBlockSize:cellsStart], KindDictionary, b.run, 0)

	open := newBlock(mem[cellsStart:], KindCells, b.run, 0)
	open.setUsed(cells * cellSize)
	b.open.mapped = open.body()
}

func (b *Buffer) layOutChunks(mem []byte, chunkSize, destinations int) {
	b.chunks = make([]chunk, len(mem)/chunkSize)
	for i := range b.chunks {
		c := &b.chunks[i]
		c.block = newBlock(mem[i*chunkSize:][:chunkSize], KindChunk, b.run, b.tracked*bitmapSize(chunkSize))
		c.body = c.block.body()
		c.index = uint32(i)
		c.buffer = b
		c.progress = make([]progress, max(destinations, 1))
	}
	b.largestWhole = len(b.chunks[0].body)/4 - frameSize
	b.chunksPerDue = max(len(b.chunks)/16, 1)
}

// Run returns the random number that tells this buffer's records from all others.
func (b *Buffer) Run() uint64 { return b.run }

// IsMapped reports whether the buffer outlives its process.
func (b *Buffer) IsMapped() bool { return b.open.mapped != nil }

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

// Close releases the writers that wait for a reader. From then on they overwrite.
func (b *Buffer) Close() {
	close(b.closed)
	b.repayLoans()
	b.SetFlags(Closed)
}
