// Package bridge is spanmark's recorder: a replacement for the OpenTelemetry
// SDK's TracerProvider that is cheap enough to leave on, and typed markers that
// are cheaper still.
//
//	rec, err := bridge.New(bridge.WithOTLP(otlphttp.NewClient()))
//	otel.SetTracerProvider(rec.TracerProvider())
//	defer rec.Shutdown(ctx)
//
// Spans and markers go to one buffer of fixed size. From there a [Recorder]
// exports them, if it has somewhere to, and [Recorder.Snapshot] saves the latest
// at any time, open spans included. With [WithDir] the buffer is a file that
// outlives a crash.
//
// A marker type is a struct: see [Define]. [Mark], [Text] and [Begin] need no
// type. Intervals become spans and instants become events, under the span in
// the context that they were given.
//
// The build tag spanmark_off compiles markers away, and purego leaves out
// assembly and package unsafe.
package bridge
