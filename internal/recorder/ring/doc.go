// Package ring is the recorder's buffer, and the framing of a recording. It
// knows nothing of OpenTelemetry: a record is bytes and a [Class].
//
// A [Buffer] has four regions. In a mapped file they follow each other, and a
// snapshot is the same blocks without their unused space.
//
//   - The status holds the loss counts and the last time known.
//   - The dictionary holds what records refer to. It only grows.
//   - The open region holds records that are still growing, each in a [Slot].
//     A span lives there until it ends and only then enters the ring, whole.
//     So no wrap can take part of a span, and no copier has to keep up.
//     When the region is full, it borrows chunks from the ring.
//   - The ring is a set of chunks. Each P (the Go scheduler's processor) appends
//     to a chunk of its own while pinned, and commits a record with one atomic
//     store. A full chunk is sealed and queued. The chunk that was sealed longest
//     ago is reused, drained or not, and its undrained records are counted.
//
// Each destination of the records has a [Reader], with its own place in each chunk
// and its own acknowledgements. In flight mode, unsampled records have chunks and a
// reader of their own, so that they push out no record that a destination awaits.
//
// Every store to a mapped file is ordered so that a kill between any two leaves
// a file that [Scan] reads without a torn record. docs/recording-format.md
// specifies the bytes.
//
// # Words
//
//   - A block is the unit of a recording: a header and a body.
//   - A chunk is a block of the ring. Each use of it has a new sequence number.
//   - A block is sealed when it takes no more records. Only then has it a checksum.
//   - A record is a frame, which gives class and length, and a payload.
//   - A fragment is a part of a record that is too large to be written whole.
//   - A cell is the unit in which the open region is given to slots.
//   - A loan is a chunk that the ring has lent to the open region, for cells.
//   - A transit writes records whose chunks are reused as soon as they are acknowledged.
//   - A tier is the chunks of the sampled records, or those of the unsampled ones.
//   - A reader drains a record when it copies it, once, to export it.
//   - A record is acknowledged when a destination has taken it or refused it for good.
//   - A record is dropped if it never entered the ring, and overwritten if its
//     chunk was reused before it was drained. An open record is hidden if the open
//     region has no cells for it, and forgotten if this process no longer finds it.
package ring
