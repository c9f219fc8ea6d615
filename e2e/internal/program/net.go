package program

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"testing"
)

var handedOut sync.Map // set of addresses

// FreeAddr returns a loopback host:port that nothing listens on, and that no
// other test of this run was given.
func FreeAddr(tb testing.TB) string {
	tb.Helper()
	for {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			tb.Fatal(err)
		}
		addr := l.Addr().String()
		if err := l.Close(); err != nil {
			tb.Fatal(err)
		}
		if _, taken := handedOut.LoadOrStore(addr, nil); !taken {
			return addr
		}
	}
}

// Get returns the body at a URL. Any status but 200 is an error.
func Get(url string) ([]byte, error) {
	resp, err := (&http.Client{Timeout: patience}).Get(url)
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s: %s", url, resp.Status, body)
	}
	return body, err
}
