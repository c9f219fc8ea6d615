// Service is one traced HTTP service of a chain, for the tests and benchmarks of keeping.
// It answers a request after it has recorded some steps and called each callee, and gives
// the trace id as the body. The query goes to the callees too, and says who misbehaves:
//
//	?slow=NAME&for=2s  that service waits, after its calls
//	?fail=NAME         that service answers 500, which its caller gets over
//
// It takes the usual variables, such as OTEL_EXPORTER_OTLP_ENDPOINT, SPANMARK_KEEP_ENDPOINT
// and SPANMARK_DIR. It prints "listening" once it serves, and flushes its spans on SIGTERM.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os/signal"
	"strings"
	"syscall"
)

func main() {
	s := &service{client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}}
	var t tracing
	listen := flag.String("listen", "127.0.0.1:0", "the `address` to serve on")
	callees := flag.String("callees", "", "the `URLs` to call, with commas between them")
	flag.StringVar(&s.name, "name", "service", "the service's name")
	flag.IntVar(&s.steps, "steps", 2, "the spans of a request, besides the server's and one for each call")
	flag.StringVar(&t.kind, "tracing", "spanmark", "spanmark, sdk for the plain SDK, or none")
	flag.Float64Var(&t.ratio, "ratio", 0.01, "the head sample, which goes by the trace id alone")
	flag.DurationVar(&t.flight.Slow, "slow", 0, "with spanmark, keep a trace once a span has lasted this long")
	flag.Float64Var(&t.flight.PerSecond, "per-second", 0, "with spanmark, the rate of each reason to keep")
	flag.Float64Var(&t.flight.NoticedPerSecond, "noticed-per-second", 0, "with spanmark, the rate of notices")
	flag.Parse()
	s.callees = strings.FieldsFunc(*callees, func(r rune) bool { return r == ',' })

	if err := run(s, &t, *listen); err != nil {
		log.Fatal(err)
	}
}

func run(s *service, t *tracing, address string) error {
	stopped, cancel := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer cancel()
	provider, shutdown, err := t.start(s.name)
	if err != nil {
		return err
	}
	s.tracer = provider.Tracer("service")
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	failed := make(chan error, 1)
	go func() { failed <- http.Serve(listener, s) }()
	fmt.Println("listening on", listener.Addr())

	select {
	case err := <-failed:
		return err
	case <-stopped.Done():
		return shutdown(context.Background())
	}
}
