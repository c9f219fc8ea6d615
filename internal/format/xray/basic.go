package xray

// A basic log is a row of 32-byte records with absolute times. Each thread
// appends a block of them whenever its own buffer is full.
const (
	basicSize = 32

	basicFunction = 0
	basicArgument = 1

	// No two records of a log are this many ticks apart: days, at any frequency.
	farTicks = 1 << 52
)

// A basicRecord is a record with the thread that wrote it.
type basicRecord struct {
	record
	pid, tid uint32
}

// decode reads the record that b starts with, and reports whether it is whole
// and valid. An argument has no time, so it keeps that of the record before.
func (r *basicRecord) decode(b []byte) bool {
	if len(b) < basicSize {
		return false
	}
	r.function = le.Uint32(b[4:])
	switch le.Uint16(b) {
	case basicFunction:
		r.cpu, r.kind, r.ticks = uint16(b[2]), kind(b[3]), le.Uint64(b[8:])
		r.tid, r.pid = le.Uint32(b[16:]), le.Uint32(b[20:])
		return r.kind <= kindEnterArg && r.function != 0
	case basicArgument:
		r.kind, r.argument = kindArgument, le.Uint64(b[16:])
		r.tid, r.pid = le.Uint32(b[8:]), le.Uint32(b[12:])
		return r.function != 0
	}
	return false
}

// near reports whether two records can be of one process. The format has no
// framing, so this is what tells a record from junk.
func (r *basicRecord) near(other *basicRecord) bool {
	return r.pid == other.pid && max(r.ticks, other.ticks)-min(r.ticks, other.ticks) < farTicks
}

// opens reports whether the record that b starts with can be a process's first.
func (r *basicRecord) opens(b []byte) bool {
	next := *r
	return r.kind != kindArgument && (len(b) < 2*basicSize || next.decode(b[basicSize:]) && next.near(r))
}

func (l *log) indexBasic() {
	var last basicRecord
	junk := -1 // Where the bytes that are being skipped began.
	for at := headerSize; at < len(l.data); {
		r, b := last, l.data[at:]
		known := len(l.runs) > 0
		if r.decode(b) && (known && r.near(&last) || (!known || junk < 0) && r.opens(b)) {
			l.reportBasic(junk, at, last.kind)
			l.addBasic(&r, at)
			last, junk, at = r, -1, at+basicSize
			continue
		}
		if junk < 0 {
			junk = at
		}
		at++
	}
	l.reportBasic(junk, len(l.data), last.kind)
}

func (l *log) addBasic(r *basicRecord, at int) {
	l.first, l.last = min(l.first, r.ticks), max(l.last, r.ticks)
	if n := len(l.runs); n > 0 {
		if current := &l.runs[n-1]; current.to == at && current.tid == r.tid && current.pid == r.pid {
			current.to += basicSize
			return
		}
	}
	l.runs = append(l.runs, run{from: at, to: at + basicSize, pid: r.pid, tid: r.tid, breaks: l.breaks})
}

// reportBasic reports the bytes from junk to end, if junk is an offset.
func (l *log) reportBasic(junk, end int, before kind) {
	if junk < 0 {
		return
	}
	l.breaks++
	after := "the header"
	if len(l.runs) > 0 {
		after = "a " + before.String()
	}
	if len(l.data)-junk < basicSize {
		l.damaged(junk, "the log is cut inside the record after %s", after)
		return
	}
	l.damaged(junk, "no valid record after %s; skipped %d bytes to byte %d", after, end-junk, end)
}

func (l *log) replayBasic(in run, c *calls) {
	var r basicRecord
	for at := in.from; at < in.to && c.err == nil; at += basicSize {
		r.decode(l.data[at:])
		c.add(&r.record)
	}
}
