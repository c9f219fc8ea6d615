package receiptextension

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/extension/extensioncapabilities"
)

func TestEveryExporterBehindTheReceiverHasToConfirm(t *testing.T) {
	const config = `
connectors: {forward: }
service:
  pipelines:
    traces: {receivers: [recording], processors: [batch], exporters: [%s]}
    traces/both: {receivers: [otlp, recording], exporters: [otlp_grpc]}
    traces/other: {receivers: [otlp, forward], exporters: [kafka]}
`
	for exporters, want := range map[string]int{
		"otlp_grpc": 1, "otlp_grpc, debug/all": 1, "otlp_grpc/second": 2, "otlp_http, file": 3, "forward": 0,
	} {
		retrieved, err := confmap.NewRetrievedFromYAML(fmt.Appendf(nil, config, exporters))
		require.NoError(t, err)
		conf, err := retrieved.AsConf()
		require.NoError(t, err)
		var i issuer
		require.NoError(t, i.NotifyConfigSnapshot(t.Context(), extensioncapabilities.NewConfigSnapshot(conf, nil)))
		assert.Equal(t, want, i.CountExporters(component.MustNewID("recording")), exporters)
	}
}
