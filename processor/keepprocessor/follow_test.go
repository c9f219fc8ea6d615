package keepprocessor

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/config/configopaque"

	"github.com/spanmark/spanmark/internal/recorder/keep"
)

// serveNotices answers each poll with the next page, once there is one.
func serveNotices(pages <-chan keep.Page) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case page := <-pages:
			_ = page.Write(w)
		case <-r.Context().Done():
		}
	}
}

func (r *rig) await(condition func() bool) {
	r.Helper()
	require.Eventually(r, condition, time.Minute, 5*time.Millisecond)
}

func (r *rig) awaitLines(lines ...string) {
	r.Helper()
	r.await(func() bool { return slices.Equal(lines, r.lines("")) })
}

func TestNoticesComeOverTLSWithTheClientsHeaders(t *testing.T) {
	pages := make(chan keep.Page, 1)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != keep.Path || r.Header.Get("Authorization") != "Bearer token" {
			http.Error(w, "no", http.StatusUnauthorized)
			return
		}
		serveNotices(pages)(w, r)
	}))
	defer server.Close()
	r := newRig(t, func(c *Config) {
		c.Endpoints = []string{server.URL}
		c.Client.Headers.Set("Authorization", "Bearer token")
		certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
		c.Client.TLS.CAPem = configopaque.String(certificate)
	})
	defer func() { assert.NoError(t, r.Shutdown(t.Context())) }()

	r.send(span{trace: 1, name: "early"}, span{trace: 2, name: "other"})
	page := pageOf(1, 3)
	page.Missed = 4
	pages <- page
	r.awaitLines("early notice")
	r.send(span{trace: 3, name: "late"})
	r.awaitLines("early notice", "late notice")
	assert.EqualValues(t, 2, r.sum("notices"))
	assert.EqualValues(t, 4, r.sum("late_notices"))
	assert.Equal(t, map[string]int64{"reason=notice": 2}, r.series("kept"))
}

func TestADeadEndpointShowsInTheStatusAndBlocksNothing(t *testing.T) {
	pages, laterPages := make(chan keep.Page, 1), make(chan keep.Page, 1)
	var isBack atomic.Bool
	working := httptest.NewServer(serveNotices(pages))
	defer working.Close()
	silent := httptest.NewServer(serveNotices(nil))
	defer silent.Close()
	dead := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !isBack.Load() {
			panic(http.ErrAbortHandler)
		}
		serveNotices(laterPages)(w, r)
	}))
	defer dead.Close()
	r := newRig(t, func(c *Config) { c.Endpoints = []string{dead.URL + "?token=secret", silent.URL, working.URL} })
	defer func() { assert.NoError(t, r.Shutdown(t.Context())) }()

	r.await(func() bool { return r.fault() != nil })
	assert.ErrorContains(t, r.fault(), strings.TrimPrefix(dead.URL, "http://"))
	assert.NotContains(t, r.fault().Error(), "secret")
	r.send(span{trace: 1, name: "first"}, span{trace: 2, name: "second"}, failedRoot(3))
	pages <- pageOf(1)
	r.awaitLines("first notice", "root error")

	laterPages <- pageOf(1, 2)
	isBack.Store(true)
	r.awaitLines("first notice", "root error", "second notice")
	r.await(func() bool { return r.fault() == nil })
}

func TestShutdownPassesOnTheTracesOfNoticesThatNoPollHasBroughtYet(t *testing.T) {
	first := make(chan keep.Page, 1)
	first <- pageOf(1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("wait") == "0" {
			last := pageOf(2)
			_ = last.Write(w)
			return
		}
		serveNotices(first)(w, r)
	}))
	defer server.Close()
	r := newRig(t, func(c *Config) { c.Endpoints = []string{server.URL} })
	r.send(span{trace: 1, name: "first"}, span{trace: 2, name: "last"}, span{trace: 3, name: "other"})
	r.awaitLines("first notice")
	require.NoError(t, r.Shutdown(t.Context()))
	assert.Equal(t, []string{"first notice", "last notice"}, r.lines(""))
}
