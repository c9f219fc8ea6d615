package geckoexporter

import (
	"io"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/exporter/gecko"
)

// convert writes encoded requests as one gzipped profile.
func convert(w io.Writer, requests [][]byte, cfg *Config) error {
	options := []gecko.Option{gecko.WithRedaction(cfg.Redact...), gecko.WithMaxLanes(cfg.MaxLanes)}
	if cfg.NoSkewCorrection {
		options = append(options, gecko.WithoutSkewCorrection())
	}
	b := gecko.NewBuilder(options...)
	for _, otlp := range requests {
		td, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(otlp)
		if err != nil {
			return err
		}
		b.Add(td)
	}
	_, err := b.WriteTo(w)
	return err
}
