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
	Yielded func([]ring.Position) error
}

// owedBatchBytes is the size at which a batch of owed spans ends.
const owedBatchBytes = 900_000

// An owedBatch gathers the spans that a recording owes.
type owedBatch struct {
	sink    *sink
	opt     *OwedOptions
	spans   wire.Gatherer
	records []ring.Position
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
		result, err := owed.Map(run, owed.Options{Mapping: mapping, Withhold: withhold}, b.add)
		s.sum.Mapping = result.Mapping
		if err != nil {
			return asLimit(err)
		}
		if err := b.end(); err != nil {
			return err
		}
		b.records = result.Dropped
	}
	return b.end()
}

func (b *owedBatch) add(span *owed.Span) error {
	b.spans.Add(span.Origin, span.Message, nil)
	for _, scope := range span.EventScopes {
		b.spans.AddScope(wire.Origin{Resource: span.Resource, Scope: scope})
	}
	b.records = append(b.records, span.Records...)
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
	if b.opt.Yielded == nil || len(records) == 0 {
		return nil
	}
	return b.opt.Yielded(records)
}
