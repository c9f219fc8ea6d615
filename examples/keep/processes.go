package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"time"
)

// processes are those that the example has started.
type processes struct{ stops []func() error }

func (p *processes) startCollector(cmd *exec.Cmd, address string) error {
	return p.start(cmd, address, func() error {
		if cmd.Process.Signal(os.Interrupt) == nil {
			return nil
		}
		return cmd.Process.Kill() // Windows has no interrupt to send.
	})
}

// startService runs this program again, as a service.
func (p *processes) startService(name string, env []string, address string, callees ...string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := command(self, append([]string{"-listen", address}, callees...)...)
	cmd.Env = slices.Concat(os.Environ(), env, []string{"OTEL_SERVICE_NAME=" + name})
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	return p.start(cmd, address, input.Close)
}

// start returns when the process listens on its address.
func (p *processes) start(cmd *exec.Cmd, address string, askToStop func() error) error {
	if err := cmd.Start(); err != nil {
		return err
	}
	p.stops = append(p.stops, func() error { return errors.Join(askToStop(), cmd.Wait()) })
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if connection, err := net.Dial("tcp", address); err == nil {
			return connection.Close()
		}
	}
	return fmt.Errorf("%s does not listen on %s", cmd.Path, address)
}

// stop stops them, the last one first.
func (p *processes) stop() (err error) {
	for _, stop := range slices.Backward(p.stops) {
		err = errors.Join(err, stop())
	}
	return err
}

// freeAddresses returns different ones on the loopback interface.
func freeAddresses(n int) (addresses []string, err error) {
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close() //nolint:errcheck // Nothing was written.
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses, nil
}
