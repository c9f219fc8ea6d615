// Package instrumentationtest tests and measures the recorder under real instrumentation, such as otelhttp and
// otelgrpc. It is a module of its own, so that programs which import spanmark do not inherit their versions.
package instrumentationtest

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/spanmark/spanmark/internal/testkit/recordertest"
)

func TestMain(m *testing.M) {
	recordertest.RunIfChild(nil)
	// The official HTTP client leaves its idle connections open.
	goleak.VerifyTestMain(m,
		goleak.IgnoreAnyFunction("net/http.(*persistConn).readLoop"),
		goleak.IgnoreAnyFunction("net/http.(*persistConn).writeLoop"))
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
