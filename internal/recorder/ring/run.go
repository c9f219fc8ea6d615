package ring

// A Run is what a recording holds of one buffer. Recordings that were
// concatenated have several.
type Run struct {
	// ID is what [Buffer.Run] returned.
	ID uint64
	// Version is that of the format.
	Version int
	// Status is zero if it was damaged.
	Status Status
	// Mapped says that the run is from a process's own file rather than a snapshot.
	Mapped bool
	// Definitions are the payloads of the dictionary.
	Definitions [][]byte
	// Open are the records of the open region. They have no class.
	Open []Record
	// Crash is nil unless the recorder had asked the runtime for a report.
	Crash *Crash

	// chunks are those that have records, in the order in which they were begun.
	chunks []recordList
}

// Chunks returns the number of chunks that have records.
func (r *Run) Chunks() int { return len(r.chunks) }

// Visit visits the ring's records in the order in which their chunks were
// begun, and counts those that lack a fragment.
func (r *Run) Visit(visit func(Record)) (partial Counts) {
	var j joiner
	for _, list := range r.chunks {
		list.each(func(record Record) {
			joined, whole := j.add(record)
			if whole {
				visit(joined)
			}
		})
	}
	return j.expireAll()
}
