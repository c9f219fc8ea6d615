package viewer

import (
	"net"
	"testing"
)

func TestTheLinkNamesAnAddressThatABrowserCanFetch(t *testing.T) {
	for ip, want := range map[string]string{"0.0.0.0": "127.0.0.1:80", "::": "127.0.0.1:80", "::1": "[::1]:80"} {
		if got := reachable(&net.TCPAddr{IP: net.ParseIP(ip), Port: 80}); got != want {
			t.Errorf("a server on %s is linked as %s, want %s", ip, got, want)
		}
	}
}
