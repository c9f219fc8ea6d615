// Crash starts a service, in which one request keeps a lock while sixty queue behind it, and
// kills it. The recording that the service leaves shows the holder and the waiters:
//
//	go run ./examples/crash
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"time"
)

func main() {
	dir := flag.String("dir", "recordings", "the `folder` for the service's recording")
	service := flag.Bool("service", false, "be the service")
	flag.Parse()
	if *service {
		log.Fatal(serve(context.Background(), *dir))
	}
	if err := runAndKill(*dir); err != nil {
		log.Fatal(err)
	}
	fmt.Println("The service hung, and was killed. This shows where its requests stood:")
	fmt.Println("  go run ./cmd/spanmark report", *dir)
}

// runAndKill plays the watchdog: it kills the service when it stops reporting.
func runAndKill(dir string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self, "-service", "-dir", dir)
	cmd.Stderr = os.Stderr
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	watchdog := time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() })
	for lines := bufio.NewScanner(output); lines.Scan(); watchdog.Reset(2 * time.Second) {
		fmt.Println(lines.Text())
	}
	if err := cmd.Wait(); watchdog.Stop() {
		return errors.Join(errors.New("the service ended by itself"), err)
	}
	return nil
}
