package backend

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spanmark/spanmark/internal/format"
)

// jaegerPage matches the path of a trace's page, of one that compares two, and of the search page.
var jaegerPage = regexp.MustCompile(`^(.*)/(?:trace/([[:xdigit:]]{1,32})(?:\.\.\.([[:xdigit:]]{1,32})?)?|search)/?$`)

// jaegerAPI returns the address from which a page of Jaeger's gets its traces, if
// the address is that of such a page.
func jaegerAPI(page *url.URL, now time.Time) (*url.URL, bool) {
	parts := jaegerPage.FindStringSubmatch(page.EscapedPath())
	if parts == nil || isTempoSearch(page) {
		return nil, false
	}
	base, id, otherID := parts[1], parts[2], parts[3]
	query := page.Query()
	for name, values := range query {
		// The page leaves a field that is not filled in as an empty value, which the API refuses.
		query[name] = slices.DeleteFunc(values, func(value string) bool { return value == "" })
		if strings.HasPrefix(name, "ui") { // These say how to draw the page.
			query.Del(name)
		}
	}
	path := base + "/api/traces"
	switch {
	case otherID != "":
		query["traceID"] = []string{id, otherID}
	case id != "":
		path += "/" + id
	default:
		completeSearch(query, now)
	}
	api := withPath(page, path)
	api.RawQuery = query.Encode()
	return api, true
}

// A SearchLimit is the most traces that a search gives. The zero value is no limit.
type SearchLimit struct {
	Traces int
	// Parameter is the one in the address that sets it.
	Parameter string
}

// Reached returns the note for a search that gave as many traces as it may.
func (l SearchLimit) Reached() format.Warning {
	const full = "the search stopped at its limit of %d; for more traces, raise %s= in the address"
	return format.Note(fmt.Sprintf(full, l.Traces, l.Parameter))
}

// jaegerDefaultLimit is how many traces /api/traces gives unless its address says otherwise.
const jaegerDefaultLimit = 100

// jaegerLimit returns the limit of a search in Jaeger's API, whose answer does not tell it.
func jaegerLimit(api *url.URL) SearchLimit {
	path, query := strings.TrimSuffix(api.Path, "/"), api.Query()
	var parameters []string
	var limit SearchLimit
	switch {
	case strings.HasSuffix(path, "/api/v3/traces"):
		parameters = []string{"query.searchDepth", "query.search_depth", "query.num_traces"}
	case strings.HasSuffix(path, "/api/traces") && !query.Has("traceID"):
		parameters = []string{"limit"}
		limit = SearchLimit{Traces: jaegerDefaultLimit, Parameter: "limit"}
	}
	for _, name := range parameters {
		if n, err := strconv.Atoi(query.Get(name)); err == nil {
			return SearchLimit{Traces: max(n, 0), Parameter: name}
		}
	}
	return limit
}

// completeSearch does for a query what the search page's form does.
func completeSearch(query url.Values, now time.Time) {
	if query.Get("operation") == "all" {
		query.Del("operation")
	}
	if lookback, ok := parseLookback(query.Get("lookback")); ok && query.Get("start") == "" {
		end, err := strconv.ParseInt(query.Get("end"), 10, 64)
		if err != nil {
			end = now.UnixMicro()
		}
		query.Set("start", strconv.FormatInt(end-lookback.Microseconds(), 10))
		query.Set("end", strconv.FormatInt(end, 10))
	}
}

// parseLookback reads a length of time such as 15m, 1h, 2d or 1w.
func parseLookback(text string) (time.Duration, bool) {
	const day = 24 * time.Hour
	for suffix, unit := range map[string]time.Duration{"m": time.Minute, "h": time.Hour, "d": day, "w": 7 * day} {
		digits, found := strings.CutSuffix(text, suffix)
		if n, err := strconv.ParseUint(digits, 10, 12); found && err == nil {
			return time.Duration(n) * unit, true
		}
	}
	return 0, false
}

// withPath returns the address of an escaped path on the server of u, with u's user.
func withPath(u *url.URL, escapedPath string) *url.URL {
	root := url.URL{Scheme: u.Scheme, User: u.User, Host: u.Host, Path: "/"}
	return root.JoinPath(escapedPath)
}
