package functrace_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/bridge/functrace"
)

var fibFunc = functrace.Define("fib")

func fib(n int) int {
	defer fibFunc.Enter().Leave()
	if n < 2 {
		return n
	}
	return fib(n-1) + fib(n-2)
}

func Example() {
	functrace.Clear()
	fib(10)

	f, _ := functrace.Find("fib")
	fmt.Println(f.Calls, "calls")
	for _, caller := range f.Callers {
		fmt.Printf("%d from %q\n", caller.Calls, caller.Name)
	}
	// Output:
	// 177 calls
	// 1 from ""
	// 176 from "fib"
}

func ExampleBind() {
	rec, err := bridge.New()
	if err != nil {
		log.Fatal(err)
	}
	functrace.Start(rec)
	functrace.SetThreshold(time.Millisecond)

	ctx, span := rec.TracerProvider().Tracer("shop").Start(context.Background(), "GET /fib")
	defer span.End()
	defer functrace.Bind(ctx).Unbind()
	fib(25)
}

func ExampleBeginFrame() {
	var all *functrace.Frame
	for range 3 {
		frame := functrace.BeginFrame("tick")
		fib(5)
		frame.EndInto(all)
		if all == nil {
			all = frame
		}
	}
	ticks, _ := all.Windows()
	f, _ := all.Find("fib")
	fmt.Println(f.Calls, "calls in", ticks, "ticks")
	// Output: 45 calls in 3 ticks
}
