package recordingreceiver

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/recorder/rundir"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
	"github.com/spanmark/spanmark/marker"
)

const secret = "hunter2"

var shop = bridge.WithResource(resource.NewSchemaless(
	attribute.String("service.name", "shop"), attribute.String("process.command_line", secret)))

// killedRun leaves in the rig's folder the recording of a program that was killed before
// it exported, with a secret wherever one can be.
func (r *rig) killedRun(spans int, options ...bridge.Option) {
	dir := r.t.TempDir()
	rec, err := bridge.New(append(options, shop, bridge.WithDir(dir), bridge.WithExportInterval(time.Hour))...)
	require.NoError(r.t, err)
	password := attribute.String("password", secret+strings.Repeat("x", 200))
	tracer := rec.TracerProvider().Tracer("shop", trace.WithInstrumentationAttributes(password))
	for range spans {
		ctx, span := tracer.Start(r.t.Context(), "login",
			trace.WithAttributes(password), trace.WithLinks(trace.Link{Attributes: []attribute.KeyValue{password}}))
		span.RecordError(errors.New(secret))
		span.SetStatus(codes.Error, secret)
		bridge.Text(ctx, "note", secret)
		span.End()
	}
	require.NoError(r.t, os.CopyFS(r.dir, os.DirFS(dir)))
	require.NoError(r.t, rec.Shutdown(r.t.Context()))
}

func (r *rig) hasSecret() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	text, err := new(ptrace.JSONMarshaler).MarshalTraces(r.accepted[0])
	require.NoError(r.t, err)
	return strings.Contains(string(text), secret)
}

func TestValuesAreWithheldWhereTheProgramHadCodeOfItsOwnBeforeTheBackend(t *testing.T) {
	type wrapped struct{ sdktrace.SpanExporter }
	official := func() sdktrace.SpanExporter { return otlptrace.NewUnstarted(new(recordertest.Server).Client()) }
	for name, c := range map[string]struct {
		option            bridge.Option
		reveal, withholds bool
	}{
		"a wrapped exporter":    {option: bridge.WithSpanExporter(wrapped{official()}), withholds: true},
		"a client of its own":   {option: bridge.WithOTLP(new(recordertest.Backend)), withholds: true},
		"a processor":           {option: bridge.WithSpanProcessor(tracetest.NewSpanRecorder()), withholds: true},
		"configured to reveal":  {option: bridge.WithSpanProcessor(tracetest.NewSpanRecorder()), reveal: true},
		"the official exporter": {option: bridge.WithSpanExporter(official())},
		"the official client":   {option: bridge.WithOTLP(new(recordertest.Server).Client())},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t)
				r.cfg.RevealAttributes = c.reveal
				r.killedRun(1, c.option)
				r.start()
				r.expect("login")
				s := r.settled()[0]
				assert.Equal(t, !c.withholds, r.hasSecret())
				assert.Equal(t, c.withholds, s.Attr(marker.KeyWithheld) == "true")
				assert.Equal(t, "shop", s.Service())
				assert.Equal(t, ptrace.StatusCodeError, s.Status().Code())
				assert.Equal(t, "note", s.Events().At(1).Name())
			})
		})
	}
}

// nextRun returns the spans that the service's next run sends of the rig's folder.
func (r *rig) nextRun() int {
	var backend recordertest.Server
	rec, err := bridge.New(shop, bridge.WithDir(r.dir), bridge.WithOTLP(backend.Client()), bridge.WithBufferSize(1<<20))
	require.NoError(r.t, err)
	require.NoError(r.t, rec.Shutdown(context.Background()))
	return len(backend.Spans())
}

func TestTheNextRunAndTheReceiverSendEachSpanOnceBetweenThem(t *testing.T) {
	const spans = 4000
	for name, refusal := range map[string]error{
		"stopped halfway": errors.New("busy"), "refused for good": consumererror.NewPermanent(errors.New("no")),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t)
				r.killedRun(spans)
				r.setRefuse(func(accepted int) error {
					if accepted == 1 {
						return refusal
					}
					return nil
				})
				r.start()
				sent := len(r.settled())
				r.stop()
				require.Positive(t, sent)
				assert.Equal(t, spans-sent, r.nextRun())

				r.setRefuse(nil)
				r.storage.values = map[string][]byte{}
				r.start()
				assert.Len(t, r.settled(), sent)
			})
		})
	}
}

func TestARecordingThatALaterRunShrinksIsSentOnce(t *testing.T) {
	for name, shrinksFirst := range map[string]bool{"before it is sent": true, "after it is sent": false} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t)
				r.cfg.Storage = nil
				r.killedRun(1)
				if shrinksFirst {
					require.NoError(t, rundir.Prune(r.dir, 1<<30))
				}
				r.start()
				r.expect("login")
				require.NoError(t, rundir.Prune(r.dir, 1<<30))
				r.expect("login")
				assert.Empty(t, r.warnings())
			})
		})
	}
}

// A receiver that cannot write to a recording has only its own progress to go by.
func TestARecordingThatCannotBeClaimedIsNotSentAgainWhenItIsReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.cfg.Storage = nil
		r.write("run.spanmark", lines("a"))
		r.start()
		r.expect("a")
		r.write(".copy", lines("a")+"\n")
		require.NoError(t, os.Rename(r.path(".copy"), r.path("run.spanmark")))
		r.expect("a")
	})
}
