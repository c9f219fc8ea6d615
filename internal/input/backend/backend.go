// Package backend fetches an input over HTTP, and knows the addresses and answers of
// Jaeger and Tempo. [Get] turns the address of one of Jaeger's pages into that of its
// API. A [Search] of Tempo's lists only ids, and tells where each trace is.
package backend

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// An Answer is the body of a successful response, still compressed if it came so.
type Answer struct {
	io.Reader
	io.Closer
	// Partial says that the status was 206, by which Tempo says that spans are missing.
	Partial bool
	// Limit is that of the search, if the address is one of Jaeger's for a search.
	Limit SearchLimit

	isPage bool
}

var errForeignPage = errors.New("the answer is a web page, perhaps one to log in")

// Get fetches an address. Its error names neither the address nor a value of the header.
func Get(ctx context.Context, address string, header Header) (*Answer, error) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	// Any server may have a file at a path like those of Jaeger's pages, so it is asked first.
	answer, err := get(ctx, u, header)
	api, likeJaeger := jaegerAPI(u, time.Now())
	_, refused := errors.AsType[*StatusError](err)
	switch {
	case !likeJaeger:
		return answer, err
	case err == nil && answer.isPage:
		_ = answer.Close() // It was only read.
	case !refused && !errors.Is(err, errForeignPage):
		return answer, err
	}
	answer, err = get(ctx, api, header)
	if err != nil {
		return nil, fmt.Errorf("asking Jaeger's API at %s: %w", api.EscapedPath(), err)
	}
	return answer, nil
}

func get(ctx context.Context, u *url.URL, header Header) (*Answer, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	header.addTo(req)
	// Asking for gzip keeps the client from unpacking it, out of the limits' sight.
	req.Header.Set("Accept-Encoding", "gzip")
	req.Close = true
	route := redirects{header: header, origin: Origin(u)}
	client := http.Client{CheckRedirect: route.follow}
	resp, err := client.Do(req)
	if err != nil {
		return nil, errors.New(header.Hide(errors.Unwrap(err).Error())) // Without the URL.
	}
	if resp.StatusCode != http.StatusOK && resp.StatusCode != http.StatusPartialContent {
		defer func() { _ = resp.Body.Close() }()
		return nil, route.explain(newStatusError(resp, header))
	}
	body := bufio.NewReader(resp.Body)
	answer := &Answer{Reader: body, Closer: resp.Body, Partial: resp.StatusCode == http.StatusPartialContent}
	answer.Limit = jaegerLimit(u)
	if strings.HasPrefix(resp.Header.Get("Content-Type"), "text/html") {
		// Some servers call every file that.
		head, _ := body.Peek(body.Size()) // Reading on meets any error again.
		answer.isPage = strings.HasPrefix(strings.TrimLeft(textOf(head), "\ufeff \t\r\n"), "<")
	}
	if answer.isPage && route.left != "" {
		_ = answer.Close() // It was only read.
		return nil, route.explain(errForeignPage)
	}
	return answer, nil
}

// redirects keeps the header of one request to the origin that it is for.
type redirects struct {
	header Header
	origin string
	// left is the first other origin that a redirect led to.
	left string
}

// follow is an [http.Client.CheckRedirect]. By itself the client passes a header on to
// any port or subdomain, and one that it does not know as a secret to any host.
func (r *redirects) follow(next *http.Request, before []*http.Request) error {
	const most = 10
	if len(before) >= most {
		return fmt.Errorf("stopped after %d redirects", most)
	}
	next.Header.Del("Referer") // The query of an address can hold a token too.
	if to := Origin(next.URL); r.left == "" && to != r.origin {
		r.left = to
	}
	if r.left != "" {
		r.header.removeFrom(next)
	}
	return nil
}

// explain adds to the failure of a request that it left its origin, if it did.
func (r *redirects) explain(err error) error {
	switch {
	case r.left == "":
		return err
	case r.header.IsEmpty():
		return fmt.Errorf("after a redirect to %s, %w", r.left, err)
	default:
		return fmt.Errorf("after a redirect to %s, which gets no --header, %w", r.header.Hide(r.left), err)
	}
}

// Origin returns the scheme, host and port of an address, in one spelling.
func Origin(u *url.URL) string {
	usualPort := ":80"
	if u.Scheme == "https" {
		usualPort = ":443"
	}
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), usualPort)
}
