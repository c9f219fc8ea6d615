package kafka

import (
	"errors"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spanmark/spanmark/e2e/internal/program"
)

// Partitions is how many partitions a topic has.
const Partitions = 8

// A Topic belongs to one test, and is read by the consumer group of the same
// name. So tests that follow each other can share a broker.
type Topic struct {
	Name string

	tb     testing.TB
	broker *Broker
}

// NameTopic returns a topic that does not exist yet.
func (b *Broker) NameTopic(tb testing.TB) Topic {
	b.topics++
	return Topic{Name: fmt.Sprint("spanmark-", b.topics), tb: tb, broker: b}
}

// Create creates the topic as the docs tell an operator to.
func (t Topic) Create() {
	t.tb.Helper()
	configs := map[string]*string{"max.message.bytes": new("8000000")}
	if _, err := t.broker.admin.CreateTopic(t.tb.Context(), Partitions, 1, configs, t.Name); err != nil {
		t.tb.Fatal(err)
	}
}

// Produce adds a message to the partition of its key.
func (t Topic) Produce(key, value string) {
	t.tb.Helper()
	record := &kgo.Record{Topic: t.Name, Key: []byte(key), Value: []byte(value)}
	if err := t.broker.client.ProduceSync(t.tb.Context(), record).FirstErr(); err != nil {
		t.tb.Fatal(err)
	}
}

// WaitConsumers waits until n consumers have equal shares of the partitions.
func (t Topic) WaitConsumers(n int) {
	t.tb.Helper()
	program.Eventually(t.tb, func() error {
		groups, err := t.broker.admin.DescribeGroups(t.tb.Context(), t.Name)
		if err != nil {
			return err
		}
		group, served := groups[t.Name], 0
		for _, m := range group.Members {
			a, ok := m.Assigned.AsConsumer()
			if ok && len(a.Topics) == 1 && len(a.Topics[0].Partitions) == Partitions/n {
				served++
			}
		}
		if group.State != "Stable" || served != n {
			return fmt.Errorf("the group is %s, and %d of %d consumers have their share", group.State, served, n)
		}
		return nil
	})
}

// WaitCommitted waits until the consumers have committed every message.
func (t Topic) WaitCommitted() {
	t.tb.Helper()
	program.Eventually(t.tb, func() error {
		ends, errEnds := t.broker.admin.ListEndOffsets(t.tb.Context(), t.Name)
		commits, errCommits := t.broker.admin.FetchOffsets(t.tb.Context(), t.Name)
		err := errors.Join(errEnds, ends.Error(), errCommits, commits.Error())
		ends.Each(func(end kadm.ListedOffset) {
			commit, _ := commits.Lookup(end.Topic, end.Partition)
			if end.Offset > max(commit.At, 0) {
				err = fmt.Errorf("partition %d is committed to %d of %d", end.Partition, commit.At, end.Offset)
			}
		})
		return err
	})
}
