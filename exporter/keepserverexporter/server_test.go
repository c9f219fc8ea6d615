package keepserverexporter

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/spanmark/spanmark/internal/recorder/keep"
)

// A tokenHost has one extension, "token", which wants the header Authorization: right.
type tokenHost struct {
	component.StartFunc
	component.ShutdownFunc
}

func (h tokenHost) GetExtensions() map[component.ID]component.Component {
	return map[component.ID]component.Component{component.MustNewID("token"): h}
}

func (tokenHost) Authenticate(ctx context.Context, headers map[string][]string) (context.Context, error) {
	if http.Header(headers).Get("Authorization") != "right" {
		return ctx, errors.New("wrong token")
	}
	return ctx, nil
}

// listenOnLoopback starts the exporter on a free port, and returns its address.
func (r *rig) listenOnLoopback() string {
	core, logged := observer.New(zap.InfoLevel)
	r.set.Logger = zap.New(core)
	r.cfg.Server.NetAddr.Endpoint = "127.0.0.1:0"
	require.NoError(r.t, r.start(r.t.Context(), tokenHost{}))
	r.t.Cleanup(func() { assert.NoError(r.t, r.shutdown(context.Background())) })
	return logged.FilterMessage("Serving notices").All()[0].ContextMap()["endpoint"].(string)
}

func TestAFollowerGetsEveryNoticeUpToTheShutdown(t *testing.T) {
	r := newRig(t, 20_000)
	address := r.listenOnLoopback()
	r.add(numbers(1, 9000)...)
	follower, err := keep.NewFollower("http://"+address, &http.Client{Transport: new(http.Transport)})
	require.NoError(t, err)

	var got []keep.Notice
	var running sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	stopOnError := func(err error) {
		if err != nil {
			stop()
		}
	}
	running.Go(func() { follower.Run(ctx, func(p keep.Page) { got = append(got, p.Notices...) }, stopOnError) })
	isWaiting := func() bool { return r.count("served", "") == 9000 && r.count("polls", "") == 1 }
	require.Eventually(t, isWaiting, time.Minute, 10*time.Millisecond)
	r.add(9001)
	require.NoError(t, r.shutdown(t.Context()))
	running.Wait()

	require.Len(t, got, 9001)
	for i, notice := range got {
		require.Equal(t, noticeOf(i+1), notice)
	}
}

func TestShutdownAnswersAWaitingPollAndCutsOffASilentClient(t *testing.T) {
	r := newRig(t, 10)
	address := r.listenOnLoopback()
	silent, err := net.Dial("tcp", address)
	require.NoError(t, err)
	defer func() { _ = silent.Close() }()
	url := "http://" + address + "/v1/notices?cursor=" + r.poll("").cursor

	status := make(chan int)
	go func() { status <- statusOf(new(http.Transport), url, "") }()
	require.Eventually(t, func() bool { return r.count("polls", "") == 1 }, time.Minute, 10*time.Millisecond)
	require.NoError(t, r.shutdown(t.Context()))
	assert.Equal(t, http.StatusOK, <-status)
	_, err = silent.Read(make([]byte, 1))
	assert.Error(t, err)
}

// statusOf returns zero if there is no answer.
func statusOf(transport *http.Transport, url, token string) int {
	defer transport.CloseIdleConnections()
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return 0
	}
	request.Header.Set("Authorization", token)
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0
	}
	_ = response.Body.Close()
	return response.StatusCode
}

func TestTLSAndAuthenticationGuardTheNotices(t *testing.T) {
	lender := httptest.NewTLSServer(nil) // It has a certificate for 127.0.0.1.
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	r := newRig(t, 10)
	certificate := &pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}
	require.NoError(t, confmap.NewFromStringMap(map[string]any{
		"tls::cert_pem":       string(pem.EncodeToMemory(certificate)),
		"tls::key_pem":        string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
		"auth::authenticator": "token",
	}).Unmarshal(r.cfg))
	url := r.listenOnLoopback() + "/v1/notices"

	trusting := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: x509.NewCertPool()}}
	trusting.TLSClientConfig.RootCAs.AddCert(lender.Certificate())
	assert.Equal(t, http.StatusOK, statusOf(trusting, "https://"+url, "right"))
	assert.Equal(t, http.StatusUnauthorized, statusOf(trusting, "https://"+url, "wrong"))
	assert.NotEqual(t, http.StatusOK, statusOf(trusting, "http://"+url, "right"))
}

func TestWhatCannotBeUsedStopsTheStart(t *testing.T) {
	taken := newRig(t, 10).listenOnLoopback()
	for want, settings := range map[string]map[string]any{
		taken:                     {"endpoint": taken},
		"not a storage extension": {"endpoint": "127.0.0.1:0", "storage": "file_storage"},
		"authenticator":           {"endpoint": "127.0.0.1:0", "auth::authenticator": "absent"},
		"absent.crt": {
			"endpoint": "127.0.0.1:0", "tls::key_pem": "k", "tls::cert_file": filepath.Join(t.TempDir(), "absent.crt"),
		},
	} {
		r := newRig(t, 10)
		require.NoError(t, confmap.NewFromStringMap(settings).Unmarshal(r.cfg))
		assert.ErrorContains(t, r.start(t.Context(), componenttest.NewNopHost()), want)
		assert.NoError(t, r.shutdown(t.Context()))
	}
}

func TestAPollThatAsksNotToWaitIsAnsweredAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, 10)
		latest := r.poll("").cursor
		assert.Equal(t, answer{cursor: latest}, r.poll(latest+"&wait=0"))
	})
}
