// Package spantree is the one analysis of how spans relate: parents, children,
// self time and the critical path.
//
// A [Builder] copies batches of spans into a compact form, and yields a [Tree].
// A [Span] or a [Trace] is a small handle on a part of the tree, and [Batches]
// turns spans back into pdata.
//
// # Faulty input
//
// Every span keeps its own data. Only the analysis repairs what is wrong:
//
//   - A span whose parent is missing, or is the span itself, is a root.
//   - In a cycle of parents, the span that starts first becomes a root.
//   - A span that ends before it starts lasts no time.
//   - A span without a start lasts no time. It lies at its end or, if it has no
//     end either, at the start of its trace.
//   - The part of a child that lies outside its parent counts for the child alone.
//   - A span that is the same as another in every field is dropped.
//   - If different spans share an id, and are no client and server, a child belongs
//     to the last of them that started no later than the child, or else to the first.
//
// # The corrected view
//
//   - Spans of a host whose clock is off are shifted (skew.go).
//   - A server span with its client's id is the client's child, and has the children.
//   - No parent waits for a consumer, or for a child that follows from it. Such a
//     child is [Span.Detached].
//   - A child that outlives its parent is waited for only while no child runs that
//     ends inside the parent (descent.go).
//   - A wait gets only the time that no ordinary sibling covers, and one in the background
//     is detached. A carrier of samples lasts no time (waits.go).
//   - Work after the root is no part of [Trace.Duration].
//
// # How a tree is made
//
//  1. [Builder.Add] stores each span (builder.go). The fields that analysis needs
//     go into a struct, and the others into one encoded string (encode.go).
//  2. [Builder.Build] groups the stored spans by trace, and sorts the traces by
//     start (build.go).
//  3. A linker finds the parents within each trace, and appends the trace's spans
//     to one flat list of nodes in depth-first order (link.go).
//  4. One pass over the nodes marks the critical path (critical.go).
//
// Self time is not stored, but computed when it is asked for (selftime.go).
// Nothing recurses over the tree, so its depth has no limit.
package spantree
