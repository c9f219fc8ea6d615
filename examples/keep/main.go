// Keep starts a Collector and three services that sample 1%, and makes 3,000 requests. Three
// of those are slow, each in another service, and it shows them whole. Run it from the top of
// the repository:
//
//	go run ./examples/keep
//
// The first run builds the Collector, which takes a few minutes. service.go has what a service needs.
package main

import (
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"
)

//go:embed collector.yaml
var collectorConfig string

const requests, shoppers = 3000, 8

func main() {
	path := flag.String("o", "kept.jsonl", "the `file` for what the Collector gets")
	collector := flag.String("collector", "", "a built spanmark-collector, in place of a new one in bin")
	listen := flag.String("listen", "", "be one service at this `address`, which calls those in the arguments")
	flag.Parse()
	var err error
	if *listen != "" {
		err = serve(*listen, flag.Args())
	} else {
		err = demonstrate(*collector, *path)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func demonstrate(collector, path string) error {
	if collector == "" {
		fmt.Println("Building the Collector")
		if err := command("go", "build", "-C", "cmd/spanmark-collector", "-o", "../../bin/").Run(); err != nil {
			return fmt.Errorf("building the Collector, from the top of the repository: %w", err)
		}
		collector = filepath.Join("bin", "spanmark-collector")
	}
	if err := runShop(collector, path); err != nil {
		return err
	}
	fmt.Printf("Of %d requests, %s has the 1%% sample and these:\n\n", requests, path)
	return command("go", "run", "./cmd/spanmark", "show", "--min-duration", slow.String(), path).Run()
}

func command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd
}

func runShop(collector, path string) (err error) {
	var all processes
	defer func() { err = errors.Join(err, all.stop()) }()
	addresses, err := freeAddresses(5)
	if err != nil {
		return err
	}
	otlp, notices, frontend, stock, payments := addresses[0], addresses[1], addresses[2], addresses[3], addresses[4]

	cmd := command(collector, "--config", "yaml:"+collectorConfig)
	cmd.Env = append(os.Environ(), "OTLP_ADDRESS="+otlp, "KEEP_ADDRESS="+notices, "TRACES_FILE="+path)
	if err := all.startCollector(cmd, otlp); err != nil {
		return err
	}
	env := []string{"OTEL_EXPORTER_OTLP_ENDPOINT=http://" + otlp, "SPANMARK_KEEP_ENDPOINT=http://" + notices}
	err = errors.Join(
		all.startService("stock", env, stock),
		all.startService("payments", env, payments),
		all.startService("frontend", env, frontend, stock, payments),
	)
	if err != nil {
		return err
	}

	err = shop(frontend)
	time.Sleep(3 * time.Second) // The last notices are on their way.
	return err
}

func shop(frontend string) error {
	errs := make([]error, shoppers)
	var wg sync.WaitGroup
	for shopper := range shoppers {
		wg.Go(func() {
			for order := shopper; order < requests && errs[shopper] == nil; order += shoppers {
				errs[shopper] = get(context.Background(), frontend, order)
			}
		})
	}
	wg.Wait()
	return errors.Join(errs...)
}
