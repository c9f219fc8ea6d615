package keep

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
)

// A Follower polls one keep_server for notices.
type Follower struct {
	client   *http.Client
	endpoint url.URL

	mu sync.Mutex
	// cursor is that of the last page that Run has handed on.
	cursor string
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
	// LastPollTimeout bounds [PollLast], and so what a server can add to a shutdown.
	LastPollTimeout = 500 * time.Millisecond
	// maxLastPages bounds what [PollLast] reads from one server. More notices are not remembered.
	maxLastPages = rememberedNoticed / MaxNotices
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
	for {
		began := time.Now()
		page, err := f.poll(ctx, f.lastCursor(), true)
		if ctx.Err() != nil {
			return
		}
		if err == nil {
			hear(page)
			f.setCursor(page.Cursor)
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

func (f *Follower) lastCursor() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.cursor
}

func (f *Follower) setCursor(cursor string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.cursor = cursor
}

// PollLast gives hear the notices that the servers have and [Follower.Run] has not handed on yet,
// since that pauses between polls. A holder calls it before it shuts down, while Run may still run.
// It returns within [LastPollTimeout], even if a client ignores the context, and then calls hear no more.
func PollLast(ctx context.Context, followers []*Follower, hear func(Page)) {
	ctx, cancel := context.WithTimeout(ctx, LastPollTimeout)
	defer cancel()
	results := make(chan []Page, len(followers))
	for _, f := range followers {
		go func() { results <- f.remainingPages(ctx) }()
	}
	for range followers {
		select {
		case pages := <-results:
			for _, page := range pages {
				hear(page)
			}
		case <-ctx.Done():
			return
		}
	}
}

// remainingPages returns no error, since Run reports a server that fails.
func (f *Follower) remainingPages(ctx context.Context) (pages []Page) {
	cursor := f.lastCursor()
	for range maxLastPages {
		page, err := f.poll(ctx, cursor, false)
		if err != nil {
			break
		}
		pages = append(pages, page)
		if len(page.Notices) < MaxNotices {
			break
		}
		cursor = page.Cursor
	}
	return pages
}

// poll gets the page after a cursor. mayWait lets the server hold the poll until it has a notice.
func (f *Follower) poll(ctx context.Context, cursor string, mayWait bool) (Page, error) {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	u := f.endpoint
	if cursor != "" {
		query := u.Query()
		query.Set(CursorParameter, cursor)
		if !mayWait {
			query.Set(WaitParameter, NoWait)
		}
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
