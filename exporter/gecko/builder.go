// Package gecko writes OpenTelemetry traces as a profile for the Firefox
// Profiler, https://profiler.firefox.com.
//
// [NewSpanExporter] gives a program or a test that uses the OpenTelemetry SDK a
// profile. A [Builder] makes one from batches of pdata.
//
// A profile opens on the thread "All spans", which has every span and event as a
// marker, a band for each of the slowest and the failed traces, and the call tree
// across services. "Critical path" has what the traces waited for. Each service
// instance is a process, with its concurrent work on lanes. The spanmark command
// reads a profile back as the same traces.
package gecko

import (
	"bufio"
	"cmp"
	"io"

	"github.com/klauspost/compress/gzip"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/otlp/redact"
	"github.com/spanmark/spanmark/internal/otlp/scrub"
)

// A Builder collects spans in memory, in less than their size as OTLP, and
// writes them as one profile. The zero value has no options. It must not be
// copied once used, and is not safe for concurrent use.
type Builder struct {
	config config
	spans  spantree.Builder
	// scrubber holds the spans in place of spans, if values are to be hidden.
	scrubber *scrub.Scrubber
	// err is why some spans could not be given to the scrubber.
	err error
	// built is the tree of the spans so far, or nil.
	built *spantree.Tree
}

var _ io.WriterTo = (*Builder)(nil)

// NewBuilder returns a builder with no spans.
func NewBuilder(options ...Option) *Builder {
	b := &Builder{}
	for _, o := range options {
		o(&b.config)
	}
	b.spans.KeepSkew = b.config.keepSkew
	if hidden := redact.NewFilter(b.config.redact); hidden != nil {
		b.scrubber = scrub.New(func(key []byte) bool { return hidden.Hides(string(key)) })
	}
	return b
}

// Add copies the spans of td. It neither changes td nor keeps it. A trace may
// be spread over batches, in any order.
func (b *Builder) Add(td ptrace.Traces) {
	b.built = nil
	if b.scrubber == nil {
		b.spans.Add(td)
		return
	}
	if b.err = cmp.Or(b.err, otlpdata.CheckNesting(td)); b.err != nil {
		return
	}
	var request []byte
	request, b.err = new(ptrace.ProtoMarshaler).MarshalTraces(td)
	b.scrubber.Add(request)
}

// tree returns the tree of the spans added so far.
func (b *Builder) tree() (*spantree.Tree, error) {
	if b.built == nil {
		tree, err := b.build()
		if err != nil {
			return nil, err
		}
		b.built = tree
	}
	return b.built, nil
}

func (b *Builder) build() (*spantree.Tree, error) {
	if b.scrubber == nil {
		return b.spans.Build(), nil
	}
	scrubbed := spantree.Builder{KeepSkew: b.config.keepSkew}
	err := b.scrubber.Each(func(request []byte) error {
		td, err := otlpdata.Decode(request)
		scrubbed.Add(td)
		return err
	})
	return scrubbed.Build(), cmp.Or(b.err, err)
}

// WriteTo writes a profile of all spans added so far, and returns how many
// bytes w took. A span that was added twice appears once.
func (b *Builder) WriteTo(w io.Writer) (int64, error) {
	tree, err := b.tree()
	if err != nil {
		return 0, err
	}
	return writeProfile(w, tree, b.config.withDefaults())
}

func writeProfile(w io.Writer, tree *spantree.Tree, c config) (int64, error) {
	counted := &countingWriter{w: w}
	p := newProfile(tree, c)
	if c.plain {
		err := p.write(counted)
		return counted.n, err
	}
	err := writeZipped(counted, p)
	return counted.n, err
}

func writeZipped(w io.Writer, p *profile) error {
	// The compressor writes a few hundred bytes at a time.
	buffered := bufio.NewWriterSize(w, outputBytes)
	zipped, err := gzip.NewWriterLevel(buffered, gzip.BestSpeed)
	if err != nil {
		return err
	}
	if err := p.write(zipped); err != nil {
		return err
	}
	if err := zipped.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}

type countingWriter struct {
	w io.Writer
	n int64
}

func (c *countingWriter) Write(data []byte) (int, error) {
	n, err := c.w.Write(data)
	c.n += int64(n)
	return n, err
}
