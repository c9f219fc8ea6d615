package keep

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// A Follower polls one keep_server for notices.
type Follower struct {
	client   *http.Client
	endpoint url.URL
}

const (
	// PollInterval is the least time from the start of one poll to that of the next. It makes
	// batches of the notices, since a poll costs both sides as much as hundreds of those. A server
	// that fails is tried no less often, since the ring goes on wrapping meanwhile.
	PollInterval = time.Second
	// catchUpInterval takes its place after a full page. It bounds the work that a server can cause.
	catchUpInterval = 250 * time.Millisecond
	// pollTimeout ends a poll on a connection that has gone dead.
	pollTimeout = MaxWait + 10*time.Second
)

// ErrEndpoint says that an endpoint is no URL to follow. It does not repeat the endpoint, which may hold a secret.
var ErrEndpoint = errors.New("want an http or https URL, such as http://localhost:4319")

// NewFollower takes the URL of a server, with or without [Path]. It uses a copy of the
// client that follows no redirect, so that a credential goes nowhere else.
func NewFollower(endpoint string, client *http.Client) (*Follower, error) {
	u, err := url.Parse(endpoint)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return nil, ErrEndpoint
	}
	if !strings.HasSuffix(u.Path, Path) {
		u = u.JoinPath(Path)
	}
	// An address to listen on, such as 0.0.0.0, means this machine. Only as localhost does it bypass HTTP_PROXY.
	if net.ParseIP(u.Hostname()).IsUnspecified() {
		u.Host = strings.TrimSuffix("localhost:"+u.Port(), ":")
	}
	own := *client
	own.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Follower{client: &own, endpoint: *u}, nil
}

// Run polls until ctx ends. It gives hear each page, and tells outcome how each poll went.
func (f *Follower) Run(ctx context.Context, hear func(Page), outcome func(error)) {
	var cursor string
	for {
		began := time.Now()
		page, err := f.poll(ctx, cursor)
		if ctx.Err() != nil {
			return
		}
		if err == nil {
			cursor = page.Cursor
			hear(page)
		} else {
			err = fmt.Errorf("cannot get the notices of kept traces from %s: %w", f.endpoint.Host, err)
		}
		outcome(err)

		interval := PollInterval
		if len(page.Notices) == MaxNotices {
			interval = catchUpInterval
		}
		select {
		case <-time.After(interval - time.Since(began)):
		case <-ctx.Done():
			return
		}
	}
}

func (f *Follower) poll(ctx context.Context, cursor string) (Page, error) {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	u := f.endpoint
	if cursor != "" {
		query := u.Query()
		query.Set(CursorParameter, cursor)
		u.RawQuery = query.Encode()
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return Page{}, ErrEndpoint
	}
	answer, err := f.client.Do(request)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err // The URL may hold a secret.
	}
	if err != nil {
		return Page{}, err
	}
	defer answer.Body.Close() //nolint:errcheck // It has only been read.
	return readPage(answer)
}
