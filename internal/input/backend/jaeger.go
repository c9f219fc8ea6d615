package backend

import (
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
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
