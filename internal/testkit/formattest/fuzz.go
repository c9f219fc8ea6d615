package formattest

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/format"
)

// Survives returns a fuzz target for a reader of spans that takes all damage
// as warnings: only a limit may stop it, and pdata must read what it yields.
func Survives(read func(io.Reader, format.Options, format.Sink) error) func(*testing.T, []byte) {
	return func(t *testing.T, data []byte) {
		opt := format.DefaultOptions()
		opt.MaxRecordBytes = 1 << 20
		var sink Sink
		err := read(bytes.NewReader(data), opt, &sink)
		if _, limit := errors.AsType[*format.LimitError](err); err != nil && !limit {
			t.Fatal(err)
		}
		for _, td := range sink.Batches {
			encoded, err := new(ptrace.ProtoMarshaler).MarshalTraces(td)
			if err == nil {
				_, err = new(ptrace.ProtoUnmarshaler).UnmarshalTraces(encoded)
			}
			if err != nil {
				t.Fatal(err)
			}
		}
	}
}
