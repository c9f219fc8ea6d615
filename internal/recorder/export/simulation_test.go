package export_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/exporter/otlphttp"
	"github.com/spanmark/spanmark/internal/format/recording"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
	"github.com/spanmark/spanmark/marker"
)

// A simulation is a service that is killed, stopped and started, and two backends that
// each have moods of their own.
type simulation struct {
	*testing.T
	random     *rand.Rand
	bufferSize int
	servers    [2]server

	dir      string
	recorder *bridge.Recorder
	// isKilled cuts the current recorder off from the servers.
	isKilled *atomic.Bool
	// recorded counts what all runs were given, open spans included.
	recorded recording.Counts
}

// A line is a recorder's way to a server.
type line struct {
	server   *server
	isKilled *atomic.Bool
}

func (l line) RoundTrip(req *http.Request) (*http.Response, error) {
	if l.isKilled.Load() {
		return nil, context.Canceled
	}
	return l.server.RoundTrip(req)
}

func TestSimulatedOutagesAndKillsAccountForEveryRecord(t *testing.T) {
	var overwritten, refused, repeats int
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &simulation{T: t, random: rand.New(rand.NewPCG(seed, 0)), dir: t.TempDir(), bufferSize: 2 << 20}
				if seed%2 == 1 {
					s.bufferSize = 128 << 10
				}
				totals := s.run()
				for i := range s.servers {
					repeats += s.checkServer(&s.servers[i], totals[i])
					overwritten += int(totals[i].Overwritten.Spans)
					refused += int(totals[i].Failed.Spans)
				}
			})
		})
	}
	if !t.Failed() && (overwritten == 0 || refused == 0 || repeats == 0) {
		t.Errorf("%d overwritten, %d refused and %d repeated: the steps test too little", overwritten, refused, repeats)
	}
}

// run returns what the files say in the end.
func (s *simulation) run() [2]recording.Delivery {
	s.start()
	for range 40 {
		switch step := s.random.IntN(12); {
		case step < 3:
			s.changeMood(&s.servers[s.random.IntN(2)])
		case step == 3:
			s.kill()
			s.checkFiles()
			s.start()
		case step == 4:
			s.stop()
			s.checkFiles()
			s.start()
		default:
			s.work()
		}
	}
	s.kill()
	for i := range s.servers {
		s.servers[i].Always(reply{})
	}
	s.start()
	must(s.T, s.recorder.Shutdown(s.Context()))
	return s.checkFiles()
}

func (s *simulation) start() {
	s.isKilled = new(atomic.Bool)
	options := []bridge.Option{bridge.WithDir(s.dir), bridge.WithBufferSize(s.bufferSize)}
	for i := range s.servers {
		client := &http.Client{Transport: line{&s.servers[i], s.isKilled}}
		options = append(options, bridge.WithOTLP(otlphttp.NewClient(otlptracehttp.WithHTTPClient(client))))
	}
	s.recorder = start(s.T, options...)
}

func (s *simulation) kill() {
	s.dir = afterKill(s.T, s.dir)
	s.isKilled.Store(true)
	ended, cancel := context.WithCancel(s.Context())
	cancel()
	_ = s.recorder.Shutdown(ended) // It writes to the folder that was left behind.
}

func (s *simulation) stop() {
	_ = s.recorder.Shutdown(s.Context()) // A backend may be down.
	for i, stats := range s.recorder.DestinationStats() {
		for _, c := range []bridge.Counts{stats.Spans, stats.Markers} {
			if c.Recorded != c.Exported+c.Lost() {
				s.Fatalf("destination %d counts %+v", i, c)
			}
		}
	}
}

func (s *simulation) changeMood(backend *server) {
	// The server's dice are its own, since it is called on other goroutines.
	random := rand.New(rand.NewPCG(s.random.Uint64(), 0))
	moods := []func(*recordertest.Request) reply{
		func(*recordertest.Request) reply { return reply{} },
		func(*recordertest.Request) reply { return reply{Delay: 1500 * time.Millisecond} },
		func(*recordertest.Request) reply { return reply{Status: 503} },
		func(*recordertest.Request) reply { return reply{Status: recordertest.Unreachable} },
		func(*recordertest.Request) reply { return reply{Status: 429, RetryAfter: 20 * time.Second} },
		func(*recordertest.Request) reply { return reply{Delay: time.Hour} }, // It stores, and hangs.
		func(r *recordertest.Request) reply { return reply{Rejected: random.IntN(len(r.Spans) + 1)} },
		func(*recordertest.Request) reply { return reply{Status: []int{0, 0, 400, 413, 502}[random.IntN(5)]} },
	}
	backend.Decide(moods[s.random.IntN(len(moods))])
}

// work serves some requests, of which one may never end.
func (s *simulation) work() {
	tracer := s.recorder.TracerProvider().Tracer("test")
	for range 1 + s.random.IntN(8) {
		for range s.random.IntN(100) {
			ctx, span := tracer.Start(s.Context(), "request")
			bridge.Begin(ctx, "step").End()
			span.End()
			s.recorded.Spans++
			s.recorded.Markers++
		}
		pass(time.Duration(s.random.IntN(2000)) * time.Millisecond)
	}
	if s.random.IntN(3) == 0 {
		tracer.Start(s.Context(), "hung")
		s.recorded.Spans++
	}
}

func plus(counts ...recording.Counts) (sum recording.Counts) {
	for _, c := range counts {
		sum.Spans += c.Spans
		sum.Markers += c.Markers
	}
	return sum
}

// checkFiles adds up what inspect says of all runs.
func (s *simulation) checkFiles() (totals [2]recording.Delivery) {
	synctest.Wait()
	for _, run := range summaries(s.T, s.dir) {
		for i, d := range run.Destinations {
			t := &totals[i]
			t.Delivered, t.Failed = plus(t.Delivered, d.Delivered), plus(t.Failed, d.Failed)
			t.Overwritten, t.Owed = plus(t.Overwritten, d.Overwritten), plus(t.Owed, d.Owed)
		}
	}
	for i, t := range totals {
		if plus(t.Delivered, t.Failed, t.Overwritten, t.Owed) != s.recorded {
			s.Fatalf("destination %d: recorded %+v, and the files say %+v", i, s.recorded, t)
		}
		if hasRoom := s.bufferSize > 1<<20; hasRoom && t.Overwritten != (recording.Counts{}) {
			s.Fatalf("destination %d: %+v overwritten while there was room", i, t.Overwritten)
		}
	}
	return totals
}

// checkServer compares the files' account with what a server saw, and returns the number
// of spans that came again.
func (s *simulation) checkServer(backend *server, total recording.Delivery) (repeats int) {
	// A span is answered once the recorder has learned its fate.
	answered, stored := map[string]bool{}, map[string]bool{}
	var delivered, refused, withoutRecord uint64
	for _, r := range backend.Requests() {
		isRefusal := r.Reply.Status == 400 || r.Reply.Status == 413 && len(r.Spans) == 1
		isFinal := r.IsAnswered && (r.Reply.Status == 0 || isRefusal)
		for _, span := range r.Spans {
			id := span.SpanID().String()
			if answered[id] {
				s.Fatalf("span %s (%s) came again after its answer", id, span.Name())
			}
			answered[id] = isFinal
			// An interval whose end was overwritten is sent all the same, flagged.
			if isFinal && span.Attr(marker.KeyIncomplete) != "" {
				withoutRecord++
			}
		}
		for _, span := range r.Stored() {
			if stored[span.SpanID().String()] {
				repeats++
			}
			stored[span.SpanID().String()] = true
		}
		if isFinal {
			delivered += uint64(len(r.Stored()))
			refused += uint64(len(r.Spans) - len(r.Stored()))
		}
	}
	sum := func(c recording.Counts) uint64 { return c.Spans + c.Markers }
	// The files count a span without a record as overwritten, whether it was taken or refused.
	addsUp := sum(total.Delivered)+sum(total.Failed)+withoutRecord == delivered+refused
	if !addsUp || sum(total.Delivered) > delivered || sum(total.Failed) > refused || sum(total.Owed) != 0 {
		s.Errorf("the server took %d and refused %d, and the files say %+v", delivered, refused, total)
	}
	return repeats
}
