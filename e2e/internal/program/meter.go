package program

import (
	"io"
	"net"
	"sync/atomic"
	"testing"
)

// A Meter counts the bytes that pass through its relays, in both directions.
type Meter struct{ atomic.Int64 }

// Relay returns a new loopback address whose connections go on to target, until the test ends.
func (m *Meter) Relay(tb testing.TB, target string) string {
	tb.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", target)
			if err != nil {
				_ = client.Close()
				continue
			}
			go m.pass(client, server)
			go m.pass(server, client)
		}
	}()
	return listener.Addr().String()
}

// pass copies one direction. The end of either ends both.
func (m *Meter) pass(from, to net.Conn) {
	_, _ = io.Copy(to, io.TeeReader(from, m))
	_ = to.Close()
}

// Write only counts.
func (m *Meter) Write(data []byte) (int, error) {
	m.Add(int64(len(data)))
	return len(data), nil
}
