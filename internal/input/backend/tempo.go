package backend

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/jsonstream"
)

const (
	tempoSearchPath = "/api/search"
	// tempoDefaultLimit is how many traces a search lists unless its address says otherwise.
	tempoDefaultLimit = 20
)

func isTempoSearch(u *url.URL) bool {
	return strings.HasSuffix(strings.TrimSuffix(u.Path, "/"), tempoSearchPath)
}

// DetectSearch reports whether head starts the result of a search of Tempo's: an object
// with nothing but the traces that were found, if any were, and what finding them took.
func DetectSearch(head []byte) bool {
	d := jsonstream.NewDocument(bytes.NewBuffer(head), format.DefaultOptions().Limits)
	if d.Kind() != '{' {
		return false
	}
	var hasList, hasMetrics bool
	for name := range d.Object() {
		switch string(name) {
		case "traces":
			hasList = true
		case "metrics":
			hasMetrics = true
		default:
			return false
		}
		d.Skip()
	}
	if !d.Failed() && (d.Finish() || d.Failed()) {
		return false // More follows, so it is the first line of a log.
	}
	has := func(keys ...string) bool { return jsonstream.HasKey(head, keys...) }
	if has("traceID") {
		return hasList && !has("operationName")
	}
	return hasList && hasMetrics && !has("spanId") || has("completedJobs", "totalJobs", "inspectedBytes") && hasMetrics
}

// A Search is a search of Tempo's, and what it found.
type Search struct {
	// IDs are those of the traces, in hex, each once.
	IDs []string

	address                  *url.URL
	listed                   int
	completedJobs, totalJobs uint64
}

// NewSearch returns the search at an address, or false if the address does not tell
// where its traces are.
func NewSearch(address string) (*Search, bool) {
	u, err := url.Parse(address)
	return &Search{address: u}, err == nil && u.Host != "" && isTempoSearch(u)
}

var traceID = regexp.MustCompile(`^[[:xdigit:]]{1,32}$`)

// Read reads the search's result, and warns of what it lacks.
func (s *Search) Read(result io.Reader, limits format.Limits, sink format.Sink) error {
	known := map[string]bool{}
	err := jsonstream.Read(result, limits, sink, func(d *jsonstream.Decoder) {
		for name := range d.Object() {
			switch string(name) {
			case "traces":
				for range d.Array() {
					s.readTrace(d, known)
				}
			case "metrics":
				s.readMetrics(d)
			default:
				d.Skip()
			}
		}
	})
	if err == nil {
		s.warnOfRest(sink)
	}
	return err
}

func (s *Search) readTrace(d *jsonstream.Decoder, known map[string]bool) {
	var id string
	for name := range d.Object() {
		if string(name) == "traceID" {
			id = d.Str()
		} else {
			d.Skip()
		}
	}
	s.listed++
	switch {
	case d.Failed() || known[id]:
	case traceID.MatchString(id): // It is to be part of a path.
		known[id] = true
		s.IDs = append(s.IDs, id)
	default:
		d.Damagef("traceID %.40q is not a number of up to 32 hex digits", id)
	}
}

func (s *Search) readMetrics(d *jsonstream.Decoder) {
	for name := range d.Object() {
		switch string(name) {
		case "completedJobs":
			s.completedJobs = d.Uint()
		case "totalJobs":
			s.totalJobs = d.Uint()
		default:
			d.Skip()
		}
	}
}

// warnOfRest says why more traces may match. Tempo stops its jobs once it has enough.
func (s *Search) warnOfRest(sink format.Sink) {
	limit, err := strconv.Atoi(s.address.Query().Get("limit"))
	if err != nil || limit <= 0 {
		limit = tempoDefaultLimit
	}
	switch {
	case s.listed >= limit:
		sink.Warn(SearchLimit{Traces: limit, Parameter: "limit"}.Reached())
	case s.completedJobs < s.totalJobs:
		const partial = "the search is partial: Tempo finished %d of its %d jobs"
		sink.Warn(format.Missing(fmt.Sprintf(partial, s.completedJobs, s.totalJobs)))
	}
}

// OpenTrace calls open with the address of a trace. Only the second version of Tempo's API
// says when a trace is partial, so that is tried first; an older Tempo lacks it.
func (s *Search) OpenTrace(id string, open func(address string) error) error {
	base := strings.TrimSuffix(strings.TrimSuffix(s.address.EscapedPath(), "/"), tempoSearchPath)
	err := open(withPath(s.address, base+"/api/v2/traces/"+id).String())
	if status, ok := errors.AsType[*StatusError](err); ok && status.Code == http.StatusNotFound {
		return open(withPath(s.address, base+"/api/traces/"+id).String())
	}
	return err
}
