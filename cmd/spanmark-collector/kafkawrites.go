package main

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/open-telemetry/opentelemetry-collector-contrib/exporter/kafkaexporter"
)

// kafkaWrites bounds the wait for the writes of one exporter. An idempotent producer outwaits its
// timeout, since it cannot take back a write that a broker may have.
type kafkaWrites struct {
	// patience is how long a caller waits for a write. It is zero for no limit.
	patience time.Duration
	// overdue counts the writes that go on after their callers got errNoAnswer.
	overdue atomic.Int64
}

// errNoAnswer is not permanent, so callers retry.
var errNoAnswer = errors.New("no answer from Kafka within the exporter's timeout")

// patienceFor returns zero for an exporter that queues or retries by itself, or has no timeout.
func patienceFor(c *kafkaexporter.Config) time.Duration {
	isOneTry := !c.QueueBatchConfig.HasValue() && !c.BackOffConfig.Enabled
	if !isOneTry || c.TimeoutSettings.Timeout <= 0 {
		return 0
	}
	// The extra second lets the exporter's own error come first, if it has one.
	return c.TimeoutSettings.Timeout + time.Second
}

func (w *kafkaWrites) await(write func() error) error {
	if w.patience == 0 {
		return write()
	}
	// Otherwise each retry would pile up in memory, and be written once Kafka is back.
	if w.overdue.Load() > 0 {
		return errNoAnswer
	}

	var err error
	isOver := make(chan struct{})
	go func() {
		defer close(isOver)
		err = write()
	}()
	select {
	case <-isOver:
		return err
	case <-time.After(w.patience):
	}
	w.overdue.Add(1)
	go func() {
		<-isOver // The exporter's shutdown ends the write, if Kafka does not.
		w.overdue.Add(-1)
	}()
	return errNoAnswer
}
