// Package viewer hands a profile to the Firefox Profiler. The viewer is a web
// page that runs in the user's browser and fetches the profile from a server on
// loopback, so the profile never leaves the machine.
package viewer

import (
	"cmp"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"
)

// DefaultURL is the public Firefox Profiler.
const DefaultURL = "https://profiler.firefox.com"

// Options say where the viewer is, and where to listen.
type Options struct {
	// Viewer is the address of a Firefox Profiler. It defaults to [DefaultURL].
	Viewer string
	// Addr is the host and port to listen on. The host defaults to loopback,
	// and the port to a free one.
	Addr string
}

// A Server serves one profile, under a path that cannot be guessed. Of web
// pages, only the viewer's may read it.
type Server struct {
	profile *os.File
	size    int64
	path    string
	url     string
	viewer  string
	origin  string

	http    *http.Server
	stopped chan struct{}
	fetched chan struct{}
	once    sync.Once
}

// CheckURL returns an error if address cannot be [Options.Viewer].
func CheckURL(address string) error {
	_, err := originOf(address)
	return err
}

// originOf returns a viewer's origin as a browser writes it.
func originOf(address string) (string, error) {
	u, err := url.Parse(address)
	isWeb := err == nil && (u.Scheme == "http" || u.Scheme == "https")
	if !isWeb || u.Hostname() == "" || u.User != nil || strings.ContainsAny(address, "?#") {
		return "", fmt.Errorf("the viewer %q is not an address such as %s or http://localhost:4242",
			address, DefaultURL)
	}
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), defaultPort), nil
}

// Serve serves the profile in the file at path until Close is called.
func Serve(path string, opt Options) (*Server, error) {
	s := &Server{
		path:    "/" + rand.Text() + "/profile.json.gz",
		viewer:  strings.TrimRight(cmp.Or(opt.Viewer, DefaultURL), "/"),
		stopped: make(chan struct{}), fetched: make(chan struct{}),
	}
	var err error
	if s.origin, err = originOf(s.viewer); err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if s.profile, err = os.Open(path); err != nil {
		return nil, err
	}
	listener, err := listen(cmp.Or(opt.Addr, ":0"))
	if err != nil {
		_ = s.profile.Close() // It was only read.
		return nil, fmt.Errorf("cannot serve the profile: %w", err)
	}
	s.size, s.url = info.Size(), "http://"+reachable(listener.Addr())+s.path
	s.http = &http.Server{Handler: http.HandlerFunc(s.serve), ReadHeaderTimeout: 10 * time.Second}
	go func() {
		defer close(s.stopped)
		_ = s.http.Serve(listener) // It ends only through Close.
	}()
	return s, nil
}

func listen(addr string) (net.Listener, error) {
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, err
	}
	return net.Listen("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
}

// reachable returns loopback in place of "all addresses", from which browsers
// fetch nothing.
func reachable(addr net.Addr) string {
	if tcp, ok := addr.(*net.TCPAddr); ok && tcp.IP.IsUnspecified() {
		return "127.0.0.1:" + strconv.Itoa(tcp.Port)
	}
	return addr.String()
}

// URL returns the address of the profile itself.
func (s *Server) URL() string { return s.url }

// Link returns the address that opens the profile's waterfall in the viewer.
func (s *Server) Link() string {
	return s.viewer + "/from-url/" + url.QueryEscape(s.url) + "/marker-chart/"
}

// Fetched is closed once the whole profile has been sent. The server goes on,
// since reloading the page fetches it again.
func (s *Server) Fetched() <-chan struct{} { return s.fetched }

// Close stops the server at once.
func (s *Server) Close() error {
	err := s.http.Close()
	<-s.stopped
	return cmp.Or(err, s.profile.Close())
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	if subtle.ConstantTimeCompare([]byte(r.URL.Path), []byte(s.path)) != 1 {
		http.NotFound(w, r)
		return
	}
	if origin := r.Header.Get("Origin"); origin != "" && origin != s.origin {
		http.Error(w, "only "+s.origin+" may read this profile", http.StatusForbidden)
		return
	}
	h := w.Header()
	h.Set("Access-Control-Allow-Origin", s.origin)
	h.Set("Cache-Control", "no-store")
	h.Set("X-Content-Type-Options", "nosniff")
	switch r.Method {
	case http.MethodOptions:
		// A browser may ask before it lets a public page reach loopback.
		h.Set("Access-Control-Allow-Private-Network", "true")
		w.WriteHeader(http.StatusNoContent)
	case http.MethodGet, http.MethodHead:
		// The viewer unpacks gzip by itself.
		h.Set("Content-Type", "application/octet-stream")
		h.Set("Content-Length", strconv.FormatInt(s.size, 10))
		if r.Method == http.MethodGet {
			s.send(w)
		}
	default:
		h.Set("Allow", "GET, HEAD, OPTIONS")
		w.WriteHeader(http.StatusMethodNotAllowed)
	}
}

func (s *Server) send(w http.ResponseWriter) {
	_, err := io.Copy(w, io.NewSectionReader(s.profile, 0, s.size))
	if err == nil && http.NewResponseController(w).Flush() == nil {
		s.once.Do(func() { close(s.fetched) })
	}
}
