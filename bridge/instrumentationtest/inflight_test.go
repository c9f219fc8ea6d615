package instrumentationtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
)

const (
	inFlight = 20_000
	browser  = "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/537.36 (KHTML, like Gecko) " +
		"Chrome/131.0.0.0 Safari/537.36"
)

// hangRequests returns a recorder of the default size, with inFlight requests that hang until the test ends.
func hangRequests(t *testing.T, options ...bridge.Option) *bridge.Recorder {
	rec, err := bridge.New(append(options, bridge.WithOTLP(new(recordertest.Backend)))...)
	must(t, err)
	var arrived, served sync.WaitGroup
	t.Cleanup(func() {
		served.Wait()
		must(t, rec.Shutdown(context.WithoutCancel(t.Context())))
	})
	hang := func(http.ResponseWriter, *http.Request) {
		arrived.Done()
		<-t.Context().Done()
	}
	handler := otelhttp.NewHandler(http.HandlerFunc(hang), "server",
		otelhttp.WithTracerProvider(rec.TracerProvider()), otelhttp.WithPropagators(propagation.TraceContext{}))
	arrived.Add(inFlight)
	for n := range inFlight {
		request := httptest.NewRequest(http.MethodGet, fmt.Sprint("https://shop.example.com/api/orders/", n), nil)
		request.Header.Set("User-Agent", browser)
		request.Header.Set("Traceparent", fmt.Sprintf("00-%032x-%016x-01", n+1, n+1))
		served.Go(func() { handler.ServeHTTP(httptest.NewRecorder(), request) })
	}
	arrived.Wait()
	return rec
}

// wantAllRequests decodes the open records itself, since the readers would add to this module's requirements.
func wantAllRequests(t *testing.T, recording []byte) {
	t.Helper()
	runs, damage, err := ring.Scan(recording)
	if err != nil || len(damage) > 0 {
		t.Fatal(err, damage)
	}
	paths, size := map[string]bool{}, 0
	for _, open := range runs[0].Open {
		span, err := wire.DecodeSpan(record.Span(open.Payload).Message())
		must(t, err)
		attrs := attribute.NewSet(span.Attributes...)
		path, _ := attrs.Value("url.path")
		if agent, _ := attrs.Value("user_agent.original"); agent.AsString() == browser {
			paths[path.AsString()] = true
		}
		size = max(size, len(open.Payload))
	}
	t.Logf("a span has up to %d bytes", size)
	if len(paths) != inFlight {
		t.Errorf("%d of %d requests are shown as open", len(paths), inFlight)
	}
}

func snapshotOf(t *testing.T, rec *bridge.Recorder) []byte {
	var snapshot bytes.Buffer
	must(t, rec.Snapshot(&snapshot))
	return snapshot.Bytes()
}

func fileIn(t *testing.T, dir string) []byte {
	paths, _ := filepath.Glob(filepath.Join(dir, "*.spanmark"))
	if len(paths) != 1 {
		t.Fatalf("%s has the recordings %q, want one", dir, paths)
	}
	data, err := os.ReadFile(paths[0])
	must(t, err)
	return data
}

func TestASnapshotOfTheDefaultBufferShows20000OpenRequests(t *testing.T) {
	wantAllRequests(t, snapshotOf(t, hangRequests(t)))
}

func TestTheDefaultFileHasRoomFor20000OpenRequestsInFlightMode(t *testing.T) {
	dir := t.TempDir()
	rec := hangRequests(t, bridge.WithDir(dir), bridge.WithFlightMode(bridge.FlightMode{}))
	wantAllRequests(t, fileIn(t, dir))
	wantAllRequests(t, snapshotOf(t, rec))
}

func TestTheDefaultFileShows20000OpenRequestsAfterAKill(t *testing.T) {
	// The test runs itself as a child, and tells that where to record.
	const dirVariable = "SPANMARK_TEST_KILLED_DIR"
	if dir := os.Getenv(dirVariable); dir != "" {
		hangRequests(t, bridge.WithDir(dir))
		fmt.Print("!")
		time.Sleep(time.Minute)
		return
	}
	dir := t.TempDir()
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), dirVariable+"="+dir)
	ready, err := child.StdoutPipe()
	must(t, err)
	must(t, child.Start())
	_, err = io.ReadFull(ready, make([]byte, 1))
	must(t, errors.Join(err, child.Process.Kill()))
	_ = child.Wait() // It reports the kill.
	wantAllRequests(t, fileIn(t, dir))
}
