// Package ring is the recorder's buffer, and the framing of a recording. It
// knows nothing of OpenTelemetry: a record is bytes and a [Class].
//
// A [Buffer] has four regions. In a mapped file they follow each other, and a
// snapshot is the same blocks without their unused space.
//
//   - The status holds the loss counts and the last time known.
//   - The dictionary holds what records refer to. It only grows.
//   - The ring is a set of chunks. Each P appends to a chunk of its own while
//     pinned, and publishes a record with one atomic store. A full chunk is
//     sealed and queued, and the one that was sealed longest ago is reused,
//     read or not. What was not read is counted.
//   - The open region holds records that are still growing, each in a [Slot].
//     A span lives there until it ends and only then enters the ring, whole.
//     So no wrap can take part of a span, and no copier has to keep up.
//
// Every store to a mapped file is ordered so that a kill between any two leaves
// a file that [Scan] reads without a torn record. docs/recording-format.md
// specifies the bytes.
package ring
