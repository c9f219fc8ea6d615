// Package kafka runs Apache Kafka as a real process, and asks it how far the
// consumers of a topic have come.
package kafka

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/testkit/testenv"
)

// properties make one node both the broker and the KRaft controller, on loopback.
// The last four only save time and memory.
const properties = `
process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://%[1]s,CONTROLLER://%[2]s
advertised.listeners=PLAINTEXT://%[1]s,CONTROLLER://%[2]s
controller.listener.names=CONTROLLER
controller.quorum.voters=1@%[2]s
log.dirs=%[3]s
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
group.initial.rebalance.delay.ms=0
log.cleaner.dedupe.buffer.size=2097152
log.index.size.max.bytes=65536
`

// A Broker is a Kafka cluster of one node.
type Broker struct {
	// Addr is the host:port for clients. It stays the same after a restart.
	Addr string

	tb      testing.TB
	config  string
	process *program.Process
	client  *kgo.Client
	admin   *kadm.Client
	topics  int
}

// Start starts a broker with no topics, which lasts until the test ends.
func Start(tb testing.TB) *Broker {
	tb.Helper()
	b := &Broker{Addr: program.FreeAddr(tb), tb: tb, config: filepath.Join(tb.TempDir(), "server.properties")}
	text := fmt.Sprintf(properties, b.Addr, program.FreeAddr(tb), tb.TempDir())
	if err := os.WriteFile(b.config, []byte(text), 0o600); err != nil {
		tb.Fatal(err)
	}
	const clusterID = "c3Bhbm1hcmstZTJlLXRlcw" // Any 16 bytes, in base64.
	program.Run(tb, b.java("kafka.tools.StorageTool", "format", "--cluster-id", clusterID, "--config", b.config))
	b.Restart()

	client, err := kgo.NewClient(kgo.SeedBrokers(b.Addr))
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(client.Close)
	b.client = client
	b.admin = kadm.NewClient(client)
	return b
}

// java returns the command that runs one of Kafka's main classes. Unlike Kafka's
// own scripts, it opens no JMX port.
func (b *Broker) java(classAndArgs ...string) *exec.Cmd {
	b.tb.Helper()
	jars := filepath.Join(testenv.Root(), ".tools", "kafka")
	if _, err := os.Stat(jars); err != nil {
		testenv.Missing(b.tb, `Apache Kafka, which "make e2e" installs,`)
	}
	options := []string{
		"-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1",
		"-Djava.io.tmpdir=" + b.tb.TempDir(), // A killed broker leaves its unpacked libraries behind.
		"-cp", filepath.Join(jars, "*"),
	}
	return exec.Command(program.Find(b.tb, "java"), append(options, classAndArgs...)...)
}

// Stop shuts the broker down in order.
func (b *Broker) Stop() {
	b.tb.Helper()
	b.process.Terminate() // The JVM's exit code after SIGTERM is 143.
}

// Kill ends the broker at once, so that it has to recover its logs.
func (b *Broker) Kill() { b.process.Kill() }

// Restart starts the broker again with the same data, after [Broker.Stop] or [Broker.Kill].
func (b *Broker) Restart() {
	b.tb.Helper()
	b.process = program.Start(b.tb, b.java("kafka.Kafka", b.config))
	b.process.WaitOutput("Kafka Server started")
}
