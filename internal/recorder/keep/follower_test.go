package keep_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spanmark/spanmark/internal/recorder/keep"
)

// follow returns the pages and the errors of some polls.
func follow(t *testing.T, polls int, server http.HandlerFunc) (pages []keep.Page, err error) {
	listening := httptest.NewServer(server)
	defer listening.Close()
	endpoint := strings.Replace(listening.URL, "//", "//ann:secret@", 1) + "/prefix?token=secret"
	follower, err := keep.NewFollower(endpoint, listening.Client())
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	follower.Run(ctx, func(p keep.Page) { pages = append(pages, p) }, func(outcome error) {
		err = errors.Join(err, outcome)
		if polls--; polls == 0 {
			stop()
		}
	})
	return pages, err
}

func TestAFollowerGivesBackTheLastCursorAlsoAfterAFailure(t *testing.T) {
	sent := keep.Page{Cursor: "a&b=c d", Missed: 2, Notices: []keep.Notice{
		{TraceID: idOf(1), Reason: keep.Slow, Time: 1798560000000000001}, {TraceID: idOf(2)},
	}}
	requests := make(chan string, 3)
	pages, _ := follow(t, 3, func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		requests <- fmt.Sprintln(r.URL.Path, password, r.FormValue("token"), r.FormValue(keep.CursorParameter))
		if len(requests) == 2 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		_ = sent.Write(w)
	})
	for _, cursor := range []string{"", sent.Cursor, sent.Cursor} {
		if got, want := <-requests, "/prefix/v1/notices secret secret "+cursor+"\n"; got != want {
			t.Errorf("a poll is %q, want %q", got, want)
		}
	}
	if len(pages) != 2 || !slices.Equal(pages[0].Notices, sent.Notices) || pages[0].Missed != 2 {
		t.Errorf("the pages are %+v", pages)
	}
}

func TestABadAnswerIsAnErrorThatNamesItsCauseAndNoSecret(t *testing.T) {
	var redirected atomic.Bool
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		redirected.Store(true)
	}))
	defer elsewhere.Close()
	// lines writes some text over and over, until the client goes away.
	lines := func(text string, times int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			err := (&keep.Page{Cursor: "1"}).Write(w)
			for i := 0; i != times && err == nil; i++ {
				_, err = w.Write([]byte(text))
			}
		}
	}
	const endless = -1
	for want, server := range map[string]http.HandlerFunc{
		"404 Not Found":             http.NotFound,
		"307 Temporary Redirect":    http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect).ServeHTTP,
		"not that of a keep_server": func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("<html>")) },
		"over 8192 notices":         lines(idOf(1).String()+" 1 slow\n", endless),
		"line 1 of the answer is c": lines("x", endless),
		"cut or too long: EOF":      lines(idOf(1).String()+" 1", 1),
		"line 1 of the answer is n": lines("\x1b[2J 1 slow\n", 1),
		"EOF":                       func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		pages, err := follow(t, 1, server)
		text := fmt.Sprint(err)
		isSafe := !strings.Contains(text, "\x1b") && !strings.Contains(text, "secret")
		if len(pages) > 0 || !strings.Contains(text, want) || !isSafe {
			t.Errorf("got %d pages and the error %q, want %q", len(pages), text, want)
		}
	}
	if redirected.Load() {
		t.Error("the follower took its credential elsewhere")
	}
}

// The shipped configurations follow http://LISTEN_HOST:4319, and Go exempts only loopback from HTTP_PROXY.
func TestAnAddressToListenOnIsPolledAsLocalhost(t *testing.T) {
	for endpoint, want := range map[string]string{
		"http://0.0.0.0:4319":   "localhost:4319",
		"http://[::]:4319":      "localhost:4319",
		"http://0.0.0.0":        "localhost",
		"http://collector:4319": "collector:4319",
	} {
		var got string
		noteHost := func(r *http.Request) (*url.URL, error) {
			got = r.URL.Host
			return nil, errors.New("the test makes no connection")
		}
		follower, err := keep.NewFollower(endpoint, &http.Client{Transport: &http.Transport{Proxy: noteHost}})
		if err != nil {
			t.Fatal(err)
		}
		ctx, stop := context.WithCancel(t.Context())
		follower.Run(ctx, func(keep.Page) {}, func(error) { stop() })
		if got != want {
			t.Errorf("%s is polled at %s, want %s", endpoint, got, want)
		}
	}
}

// A handlerTransport answers without a network. It ignores the request's context.
type handlerTransport http.HandlerFunc

func (h handlerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	h(w, r)
	return w.Result(), nil
}

func TestTheLastPollIsBoundedInTimeAndInNotices(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		full := keep.Page{Cursor: "1", Notices: slices.Repeat([]keep.Notice{{TraceID: idOf(1)}}, keep.MaxNotices)}
		hang := func(http.ResponseWriter, *http.Request) { <-t.Context().Done() }
		flood := func(w http.ResponseWriter, _ *http.Request) { _ = full.Write(w) }
		var followers []*keep.Follower
		for _, server := range []handlerTransport{hang, flood} {
			follower, err := keep.NewFollower("http://localhost", &http.Client{Transport: server})
			if err != nil {
				t.Fatal(err)
			}
			followers = append(followers, follower)
		}
		began, heard := time.Now(), 0
		keep.PollLast(t.Context(), followers, func(p keep.Page) { heard += len(p.Notices) })
		if took := time.Since(began); took != 500*time.Millisecond || heard != 65536 {
			t.Errorf("heard %d notices in %v, want 65536 in 500ms", heard, took)
		}
	})
}
