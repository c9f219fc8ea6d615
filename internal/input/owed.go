package input

import (
	"github.com/spanmark/spanmark/internal/format/recording"
	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/owed"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// OwedOptions narrow a recording to what its first destination has not acknowledged.
type OwedOptions struct {
	// Reveal yields attribute values and status messages even of a program whose own
	// processors or exporters might have hidden them.
	Reveal bool
	// Yielded, if set, is told of the records that each batch stood for once it has
	// been yielded, and at last of those that no batch stands for.
	Yielded func([]OwedRecord) error
}

// An OwedRecord is a record, with the ids of the span that stands for it. They are zero if
// no span does.
type OwedRecord struct {
	Position ring.Position
	Trace    [16]byte
	Span     [8]byte
}

// owedBatchBytes is the size at which a batch of owed spans ends.
const owedBatchBytes = 900_000

// An owedBatch gathers the spans that a recording owes.
type owedBatch struct {
	sink    *sink
	opt     *OwedOptions
	spans   wire.Gatherer
	records []OwedRecord
	request []byte
}

// readOwed reads a recording through package owed, which has a mapper of its own.
func (s *sink) readOwed(opt *OwedOptions, mapping mapper.FileOptions) error {
	runs, err := recording.Load(s.file, s.file.Options.Limits, s.Warn)
	if err != nil {
		return err
	}
	b := owedBatch{sink: s, opt: opt}
	for _, run := range runs {
		recording.NoteLoss(run, s.Warn)
		withhold := run.Status.HadOwnCode() && !opt.Reveal
		s.sum.Withheld = s.sum.Withheld || withhold
		s.sum.Unconfirmed = s.sum.Unconfirmed || run.Mapped && hasUnconfirmed(&run.Status)
		result, err := owed.Map(run, owed.Options{Mapping: mapping, Withhold: withhold}, b.add)
		s.sum.Mapping = result.Mapping
		if err != nil {
			return asLimit(err)
		}
		if err := b.end(); err != nil {
			return err
		}
		b.addRecords(result.Dropped, nil)
	}
	return b.end()
}

func hasUnconfirmed(status *ring.Status) bool {
	return status.Flags&ring.Unconfirmed != 0 || status.Deliveries[0].Refused.Total() > 0
}

// addRecords adds the records that an encoded span stands for.
func (b *owedBatch) addRecords(records []ring.Position, span []byte) {
	if b.opt.Yielded == nil {
		return
	}
	outline := wire.OutlineOf(span)
	for _, position := range records {
		b.records = append(b.records, OwedRecord{position, outline.Trace, outline.ID})
	}
}

func (b *owedBatch) add(span *owed.Span) error {
	b.spans.Add(&span.Origin, span.Message, nil)
	for _, scope := range span.EventScopes {
		b.spans.AddScope(wire.Origin{Resource: span.Resource, Scope: scope})
	}
	b.addRecords(span.Records, span.Message)
	if b.spans.Size() < owedBatchBytes {
		return nil
	}
	return b.end()
}

func (b *owedBatch) end() error {
	if count := b.spans.Len(); count > 0 {
		b.request = b.spans.AppendRequest(b.request[:0])
		if err := b.sink.emit(otlpdata.Encoded(b.request, count)); err != nil {
			return err
		}
	}
	records := b.records
	b.records = nil
	if len(records) == 0 {
		return nil
	}
	return b.opt.Yielded(records)
}
