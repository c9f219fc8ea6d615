package upload

import (
	"bytes"
	"context"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"

	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// Abilities are what [Check] has found a kind of client to do. The zero value relies
// on nothing but the client's documented behaviour.
type Abilities struct {
	// TakesBytes says that the client only marshals its messages as protobuf, and
	// reads none of their fields.
	TakesBytes bool
	// IsUnderstood says that [AnswerOf] reads the client's errors rightly.
	IsUnderstood bool
}

// A Stand stands in for a backend, in memory.
type Stand struct {
	// Answer is what the next request is to get.
	Answer Answer
	// Request is the last one that came, as protobuf.
	Request []byte
}

// Check tries out a client that does not retry, and whose requests go to the stand.
func Check(client otlptrace.Client, stand *Stand) Abilities {
	scopeSpans := wire.AppendBytes(nil, wire.GroupItem, wire.AppendText(nil, wire.SpanName, "check"))
	resourceSpans := wire.AppendBytes(nil, wire.GroupItem, scopeSpans)
	send := func(takesBytes bool, answer Answer) Answer {
		*stand = Stand{Answer: answer}
		known := &Client{Client: client, Abilities: Abilities{TakesBytes: takesBytes}}
		return AnswerOf(Send(context.Background(), known, resourceSpans))
	}

	send(true, Answer{Verdict: Taken})
	found := Abilities{
		TakesBytes:   bytes.Equal(stand.Request, wire.AppendBytes(nil, wire.RequestItem, resourceSpans)),
		IsUnderstood: true,
	}
	for _, answer := range []Answer{
		{Verdict: Taken, Rejected: 2},
		{Verdict: TryAgain, Pause: 7 * time.Second},
		{Verdict: TooLarge},
		{Verdict: Refused},
	} {
		found.IsUnderstood = found.IsUnderstood && send(false, answer) == answer
	}
	return found
}
