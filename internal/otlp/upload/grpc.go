package upload

import (
	"reflect"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"
)

// The status codes of gRPC that are not a refusal for good. This file names nothing of
// gRPC's, so that a program that exports over HTTP need not link that.
const (
	codeCanceled          = 1
	codeDeadlineExceeded  = 4
	codeResourceExhausted = 8
	codeAborted           = 10
	codeOutOfRange        = 11
	codeUnavailable       = 14
	codeDataLoss          = 15
)

// A grpcStatus is a google.rpc.Status.
type grpcStatus interface {
	GetCode() int32
	GetMessage() string
	GetDetails() []*anypb.Any
}

// readGRPCStatus reads an error that has the method GRPCStatus.
func readGRPCStatus(err error) (Answer, bool) {
	method := reflect.ValueOf(err).MethodByName("GRPCStatus")
	if !isGetter(method) {
		return Answer{}, false
	}
	method = method.Call(nil)[0].MethodByName("Proto")
	if !isGetter(method) {
		return Answer{}, false
	}
	status, ok := reflect.TypeAssert[grpcStatus](method.Call(nil)[0])
	if !ok {
		return Answer{}, false
	}

	pause, asksForPause := retryDelay(status)
	switch code := status.GetCode(); code {
	case codeCanceled, codeDeadlineExceeded, codeAborted, codeOutOfRange, codeUnavailable, codeDataLoss:
		return Answer{Verdict: TryAgain, Pause: pause}, true
	case codeResourceExhausted:
		if asksForPause {
			return Answer{Verdict: TryAgain, Pause: pause}, true
		}
		// Go's servers and C's say "larger than max", and Java's "exceeds maximum size".
		text := status.GetMessage()
		if strings.Contains(text, "larger than max") || strings.Contains(text, "maximum size") {
			return Answer{Verdict: TooLarge}, true
		}
	}
	return Answer{Verdict: Refused}, true
}

func isGetter(method reflect.Value) bool {
	return method.IsValid() && method.Type().NumIn() == 0 && method.Type().NumOut() == 1
}

// retryDelay looks for a google.rpc.RetryInfo, whose type the official client links.
func retryDelay(status grpcStatus) (time.Duration, bool) {
	for _, detail := range status.GetDetails() {
		message, _ := anypb.UnmarshalNew(detail, proto.UnmarshalOptions{}) // It is nil for an unknown type.
		if info, ok := message.(interface{ GetRetryDelay() *durationpb.Duration }); ok {
			return info.GetRetryDelay().AsDuration(), true
		}
	}
	return 0, false
}
