// Checkout runs some requests through three small HTTP services that are
// instrumented with spans and a few typed markers. It writes a recording and a
// profile of them, and needs no server:
//
//	go run ./examples/checkout
//
// With -endpoint it sends them to Jaeger or a Collector as well.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/exporter/gecko"
	"github.com/spanmark/spanmark/exporter/otlphttp"
)

type settings struct {
	requests      int
	dir, endpoint string
	unmapped      bool
}

func main() {
	var s settings
	flag.IntVar(&s.requests, "requests", 8, "how many checkouts to run")
	flag.StringVar(&s.dir, "dir", ".", "the `folder` for the recording and the profile")
	flag.StringVar(&s.endpoint, "endpoint", "", "an OTLP/HTTP `URL` to send to, such as http://localhost:4318")
	flag.BoolVar(&s.unmapped, "unmapped", false,
		"send markers for a Collector's marker_map to map, and write no profile")
	flag.Parse()
	if err := run(context.Background(), s, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, s settings, out io.Writer) error {
	recording, profile := filepath.Join(s.dir, "checkout.spanmark"), filepath.Join(s.dir, "checkout.json.gz")
	if err := os.MkdirAll(s.dir, 0o755); err != nil {
		return err
	}
	profiles := gecko.NewSpanExporter(profile)
	options := func() (list []bridge.Option) {
		if s.endpoint != "" {
			url := strings.TrimSuffix(s.endpoint, "/") + "/v1/traces"
			list = append(list, bridge.WithOTLP(otlphttp.NewClient(otlptracehttp.WithEndpointURL(url))))
		}
		if s.unmapped {
			return append(list, bridge.WithUnmappedMarkers())
		}
		return append(list, bridge.WithSpanExporter(profiles))
	}

	shop, err := openShop(options)
	if err != nil {
		return err
	}
	for order := 1; order <= s.requests && err == nil; order++ {
		err = shop.buy(ctx, order)
	}
	if err := errors.Join(err, shop.close(ctx), save(recording, shop.services)); err != nil {
		return err
	}

	report := fmt.Sprintf("Ran %d checkouts through %d services.\n\n", s.requests, len(shop.services))
	report += fmt.Sprintf("The recording is %s:\n", recording)
	report += fmt.Sprintf("  go run ./cmd/spanmark show %s\n", recording)
	report += fmt.Sprintf("  go run ./cmd/spanmark view %s\n", recording)
	if !s.unmapped {
		report += fmt.Sprintf("\nThe profile is %s: drop it on https://profiler.firefox.com\n", profile)
	}
	_, err = io.WriteString(out, report)
	return err
}

// save writes each service's snapshot. One after another, they are a recording too.
func save(path string, services []*service) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	for _, s := range services {
		err = errors.Join(err, s.recorder.Snapshot(f))
	}
	return errors.Join(err, f.Close())
}
