// Command shop serves itself one slow request, and ends as its argument says.
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel"

	"example.com/shop/price"
	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/exporter/otlphttp"
)

var version = "unset"

func handle(_ http.ResponseWriter, r *http.Request) {
	wait()
	ctx, span := otel.Tracer("shop").Start(r.Context(), "query")
	defer span.End()
	load(ctx)
}

func load(context.Context) { wait() }

func wait() { time.Sleep(5 * time.Millisecond) }

func serve() {
	rec, err := bridge.New(bridge.WithOTLP(otlphttp.NewClient()))
	if err != nil {
		log.Fatal(err)
	}
	defer rec.Shutdown(context.Background())
	otel.SetTracerProvider(rec.TracerProvider())
	otelhttp.NewHandler(http.HandlerFunc(handle), "cart").ServeHTTP(httptest.NewRecorder(), httptest.NewRequest("GET", "/cart", nil))
}

func end(how string) {
	wait()
	switch how {
	case "serve":
		serve()
	case "exit":
		log.Fatal("exit")
	case "panic":
		panic("panic")
	case "panic elsewhere":
		go func() { panic("panic") }()
		select {}
	case "hang":
		time.Sleep(time.Hour)
	}
}

func main() {
	fmt.Println(version, price.Fib(10))
	end(os.Args[1])
}
