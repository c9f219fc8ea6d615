package keepnoticeconnector

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/extension/xextension/storage"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"

	"github.com/spanmark/spanmark/internal/collector/journal"
	"github.com/spanmark/spanmark/internal/collector/noticelog"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/recorder/keep"
)

// A notice is stored only when a request is answered before the pipeline has taken it, so a
// pipeline that keeps up costs no write. A journal holds spans, and a notice lies there as one:
// its name is the reason, its start the notice's time, and its end the time when that was made.

// A pending notice is one that its pipeline has not taken.
type pending struct {
	noticelog.Entry
	// ticket is zero unless the notice is stored.
	ticket journal.Ticket
}

func (p *pending) isStored() bool { return p.ticket != journal.Ticket{} }

func (c *noticeConnector) openStorage(ctx context.Context, host component.Host) error {
	store, err := journal.Connect[storage.Client](ctx, host.GetExtensions(), *c.cfg.Storage,
		component.KindConnector, c.id, storage.SetOperation, storage.DeleteOperation)
	if err != nil {
		return err
	}
	return c.restore(ctx, store)
}

// restore puts the notices that an earlier run left in the backlog.
func (c *noticeConnector) restore(ctx context.Context, store journal.Store) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.journal = journal.New(store, c.status)
	err := c.journal.Replay(ctx, journal.Replayer{
		Request: func(stored journal.Request) {
			tickets := stored.Tickets
			for span := range otlpdata.Spans(stored.Spans) {
				c.enqueue(pending{entryOf(span), tickets[0]})
				tickets = tickets[1:]
			}
		},
		Skip: func(err error) {
			c.log.Error("Stored notices are damaged, and stay in the storage", zap.Error(err))
		},
	})
	c.backlog.beginSending() // The last run had these beside max_waiting too.
	c.dropExcess(ctx)
	c.wakeSender()
	return err
}

// storeBacklog stores the notices that are not stored yet. If the storage fails, the status
// says so, and it is tried again until it works or is no longer needed. The caller holds c.mu.
func (c *noticeConnector) storeBacklog() {
	if c.journal == nil {
		return
	}
	unstored := c.backlog.unstored()
	if len(unstored) == 0 {
		c.journal.ForgoAppend()
		return
	}
	td := ptrace.NewTraces()
	spans := td.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	for _, p := range unstored {
		putEntry(spans.AppendEmpty(), p.Entry)
	}
	tickets, err := c.journal.Append(nil, td, nil)
	if err != nil && c.storeRetry == nil && !c.isClosing {
		c.storeRetry = time.AfterFunc(maxPause, c.storeAgain)
	}
	for i, ticket := range tickets {
		unstored[i].ticket = ticket
	}
}

func (c *noticeConnector) storeAgain() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.storeRetry = nil
	if !c.isClosing {
		c.storeBacklog()
	}
}

// forget takes notices out of the storage.
func (c *noticeConnector) forget(notices []pending) {
	var tickets []journal.Ticket
	for _, p := range notices {
		if p.isStored() {
			tickets = append(tickets, p.ticket)
		}
	}
	c.journal.Done(tickets)
}

func putEntry(span ptrace.Span, e noticelog.Entry) {
	span.SetTraceID(pcommon.TraceID(e.TraceID))
	span.SetName(e.Reason.String())
	span.SetStartTimestamp(pcommon.Timestamp(e.Time))
	span.SetEndTimestamp(pcommon.NewTimestampFromTime(e.Made))
}

func entryOf(span ptrace.Span) noticelog.Entry {
	notice := keep.Notice{
		TraceID: trace.TraceID(span.TraceID()),
		Reason:  keep.ReasonNamed(span.Name()),
		Time:    int64(span.StartTimestamp()),
	}
	return noticelog.Entry{Notice: notice, Made: span.EndTimestamp().AsTime()}
}
