// Package viewer hands a profile to the Firefox Profiler. The viewer is a web
// page that runs in the user's browser and fetches the profile from a server on
// loopback, so the profile never leaves the machine.
package viewer

import (
	"cmp"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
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

// A Server serves some profiles, under paths that cannot be guessed. Of web
// pages, only the viewer's may read them.
type Server struct {
	profiles []profile
	address  string // The scheme, host and port.
	viewer   string
	origin   string

	http    *http.Server
	stopped chan struct{}
	fetched chan struct{}
	once    sync.Once
}

type profile struct {
	file *os.File
	size int64
	path string // Of its URL.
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

// Serve serves the profiles in the files until Close is called. The names of the files must differ.
func Serve(files []string, opt Options) (*Server, error) {
	s := &Server{
		viewer:  strings.TrimRight(cmp.Or(opt.Viewer, DefaultURL), "/"),
		stopped: make(chan struct{}), fetched: make(chan struct{}),
	}
	var err error
	if s.origin, err = originOf(s.viewer); err != nil {
		return nil, err
	}
	folder := "/" + rand.Text() + "/"
	for _, name := range files {
		if err := s.open(name, folder+filepath.Base(name)); err != nil {
			return nil, errors.Join(err, s.closeFiles())
		}
	}
	listener, err := listen(cmp.Or(opt.Addr, ":0"))
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot serve the profile: %w", err), s.closeFiles())
	}
	s.address = "http://" + reachable(listener.Addr())
	s.http = &http.Server{Handler: http.HandlerFunc(s.serve), ReadHeaderTimeout: 10 * time.Second}
	go func() {
		defer close(s.stopped)
		_ = s.http.Serve(listener) // It ends only through Close.
	}()
	return s, nil
}

func (s *Server) open(name, path string) error {
	info, err := os.Stat(name)
	if err != nil {
		return err
	}
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	s.profiles = append(s.profiles, profile{file, info.Size(), path})
	return nil
}

func (s *Server) closeFiles() (err error) {
	for _, p := range s.profiles {
		err = errors.Join(err, p.file.Close())
	}
	return err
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

// URL returns the address of a profile itself, by its place among the files.
func (s *Server) URL(i int) string { return s.address + s.profiles[i].path }

// Link returns the address that opens a profile's waterfall in the viewer.
func (s *Server) Link(i int) string {
	return s.viewer + "/from-url/" + url.QueryEscape(s.URL(i)) + "/marker-chart/"
}

// ComparisonLink returns the address that opens the difference between two profiles, in the call
// trees of their threads with an index.
func (s *Server) ComparisonLink(thread int) string {
	query := url.Values{}
	for i := range s.profiles {
		// Without a version, the viewer would take the number for one in an older form.
		own := fmt.Sprintf("%s/from-url/%s/calltree/?thread=%d&v=%d",
			s.viewer, url.QueryEscape(s.URL(i)), thread, urlVersion)
		query.Add("profiles[]", own)
	}
	// The viewer adds the difference as a third thread.
	return fmt.Sprintf("%s/compare/calltree/?%s&invertCallstack&thread=%d&v=%d",
		s.viewer, query.Encode(), len(s.profiles), urlVersion)
}

// urlVersion is that of the viewer's addresses. A later viewer upgrades them.
const urlVersion = 17

// Fetched is closed once a whole profile has been sent. The server goes on,
// since reloading the page fetches it again.
func (s *Server) Fetched() <-chan struct{} { return s.fetched }

// Close stops the server at once.
func (s *Server) Close() error {
	err := s.http.Close()
	<-s.stopped
	return cmp.Or(err, s.closeFiles())
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	i := slices.IndexFunc(s.profiles, func(p profile) bool {
		return subtle.ConstantTimeCompare([]byte(r.URL.Path), []byte(p.path)) == 1
	})
	if i < 0 {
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
		h.Set("Content-Length", strconv.FormatInt(s.profiles[i].size, 10))
		if r.Method == http.MethodGet {
			s.send(w, s.profiles[i])
		}
	default:
		h.Set("Allow", "GET, HEAD, OPTIONS")
		w.WriteHeader(http.StatusMethodNotAllowed)
	}
}

func (s *Server) send(w http.ResponseWriter, p profile) {
	_, err := io.Copy(w, io.NewSectionReader(p.file, 0, p.size))
	if err == nil && http.NewResponseController(w).Flush() == nil {
		s.once.Do(func() { close(s.fetched) })
	}
}
