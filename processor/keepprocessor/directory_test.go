package keepprocessor

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer/consumererror"

	"github.com/spanmark/spanmark/internal/recorder/ring"
)

func (r *rig) file(name string) string { return filepath.Join(r.config.Directory, "keep", name) }

func (r *rig) parcelFiles() []string {
	paths, err := filepath.Glob(r.file("*" + parcelSuffix))
	require.NoError(r, err)
	return paths
}

func TestARestartOrAKillLosesNothingAndRepeatsNothing(t *testing.T) {
	for _, interrupt := range []func(*rig){(*rig).restart, (*rig).kill} {
		inBubble(t, func(r *rig) {
			r.send(span{trace: 1, name: "passed"}, span{trace: 2, name: "waiting"}, span{trace: 3, name: "held"})
			r.send(failedRoot(1))
			pass(promptly)
			r.failWith(errDown)
			r.notice(2)
			pass(promptly)
			interrupt(r)
			interrupt(r)
			r.failWith(nil)
			pass(time.Second)
			r.expect("passed error", "root error", "waiting notice")

			r.send(failedRoot(1), span{trace: 1, name: "late"})
			r.notice(1, 2, 3)
			r.expect("held notice", "late error", "passed error", "root error", "waiting notice")
			assert.Empty(r, r.parcelFiles())
			assert.Empty(r, r.series("lost"))
		}, onDisk(t))
	}
}

func TestAKillJustAfterAParcelIsStoredRepeatsNothing(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.send(span{trace: 1, name: "early"})
		before, err := os.ReadFile(r.file(ringName))
		require.NoError(r, err)
		r.failWith(errDown)
		r.send(failedRoot(1))
		require.NoError(r, r.Shutdown(r.Context()))
		require.NoError(r, os.WriteFile(r.file(ringName), before, 0o600))

		r.failWith(nil)
		require.NoError(r, r.start(r.config))
		r.restart()
		r.notice(1)
		r.send(failedRoot(1)) // The sender got no answer.
		r.expect("early error", "root error")
	}, onDisk(t))
}

// Each span has a resource that comes only in its stretch of the ring, whose first copy is overwritten first.
func TestTheOldestSpansOfAWrappedRingStillHaveTheirResources(t *testing.T) {
	for _, isKilled := range []bool{false, true} {
		inBubble(t, func(r *rig) {
			for n := range 3000 {
				r.send(span{trace: 1, name: fmt.Sprint(n, strings.Repeat(" ", 1000)), service: fmt.Sprint(n / 70)})
			}
			held := 3000 - int(r.keeper.hold.buffer.Status().Recycled.Spans)
			require.Greater(r, held, 750)
			if isKilled {
				r.config.BufferMiB = 2
				r.kill()
			}
			r.notice(1)
			pass(promptly)
			require.Len(r, r.spans(""), held)
			for _, s := range r.spans("") {
				var n int
				_, _ = fmt.Sscan(s.Name(), &n)
				require.Equal(r, fmt.Sprint(n/70), s.Service())
			}
		}, onDisk(t))
	}
}

func TestASmallerBufferKeepsTheNewestSpansAndAllThatWait(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.failWith(errDown)
		r.send(failedRoot(1), span{trace: 2, name: "old"})
		for range 20 {
			r.send(span{trace: 9, name: strings.Repeat("x", 100<<10)})
		}
		r.send(span{trace: 2, name: "new"})
		r.config.BufferMiB = 1
		r.kill()
		r.failWith(nil)
		r.notice(2)
		r.expect("new notice", "root error")
	}, onDisk(t), func(c *Config) { c.BufferMiB = 4 })
}

func TestDamagedFilesAreCountedAndStopNothing(t *testing.T) {
	for _, damage := range []func([]byte) []byte{
		func([]byte) []byte { return []byte{} },
		func(b []byte) []byte { return b[:len(b)/2] },
		func(b []byte) []byte { return make([]byte, len(b)) },
		func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("xxxx"), []byte("xyxx")) },
	} {
		inBubble(t, func(r *rig) {
			r.failWith(errDown)
			r.wrap()
			r.send(span{trace: 1, name: "xxxx", isRoot: true, failed: true})
			r.send(failedRoot(2))
			require.NoError(r, r.Shutdown(r.Context()))
			damaged := r.parcelFiles()[0]
			for _, path := range []string{damaged, r.file(ringName)} {
				data, err := os.ReadFile(path)
				require.NoError(r, err)
				require.NoError(r, os.WriteFile(path, damage(data), 0o600))
			}
			r.failWith(nil)
			require.NoError(r, r.start(r.config))
			r.expect("root error")
			assert.GreaterOrEqual(r, r.series("lost")["cause=damaged"], int64(2))
			assert.FileExists(r, damaged+damagedSuffix)
		}, onDisk(t))
	}
}

func TestFilesOfALaterReleaseAreLeftAlone(t *testing.T) {
	later := appendList(nil, "spanmark keep 2")
	laterRing := make([]byte, ring.MinSize)
	ring.New(ring.Config{Size: len(laterRing), Mapped: laterRing}).Define(later)
	for name, content := range map[string][]byte{ringName: laterRing, "1.parcel": append(later, "more"...)} {
		inBubble(t, func(r *rig) {
			require.NoError(r, r.Shutdown(r.Context()))
			require.NoError(r, os.WriteFile(r.file(name), content, 0o600))
			assert.ErrorContains(r, r.start(r.config), name+": its format has version 2")
			assert.FileExists(r, r.file(name))
		}, onDisk(t))
	}
}

func TestADirectoryServesOneProcessorAtATime(t *testing.T) {
	inBubble(t, func(r *rig) {
		second := &rig{T: r.T}
		assert.ErrorContains(r, second.start(r.config), "is in use")
		assert.NoError(r, second.Shutdown(r.Context()))
	}, onDisk(t))
}

func TestADirectoryThatFailsShowsInTheStatusAndLosesNothing(t *testing.T) {
	inBubble(t, func(r *rig) {
		block := func(name string) (unblock func()) {
			require.NoError(r, os.MkdirAll(filepath.Join(r.file(name), "full"), 0o700))
			return func() { require.NoError(r, os.RemoveAll(r.file(name))) }
		}
		unblock := block(ringName)
		err := r.offer("", request(span{trace: 1}, span{trace: -1}))
		require.ErrorContains(r, err, "cannot make the file")
		assert.False(r, consumererror.IsPermanent(err))
		assert.Error(r, r.fault())
		unblock()

		unblock = block(partialName)
		r.send(failedRoot(1))
		r.expect("root error")
		assert.ErrorContains(r, r.fault(), "in memory alone")
		unblock()
		r.send(failedRoot(2))
		assert.NoError(r, r.fault())
	}, onDisk(t))
}

var update = flag.Bool("update", false, "write the fixture of the current stored format")

func TestWhatVersion1StoredStillOpens(t *testing.T) {
	if *update {
		inBubble(t, writeFixture, onDisk(t), byTenant)
	}
	inBubble(t, func(r *rig) {
		require.NoError(r, r.Shutdown(r.Context()))
		for _, name := range []string{ringName, "0000000000000002.parcel"} {
			packed, err := os.ReadFile(filepath.Join("testdata", "stored1", name+".gz"))
			require.NoError(r, err)
			unpacked, err := gzip.NewReader(bytes.NewReader(packed))
			require.NoError(r, err)
			data, err := io.ReadAll(unpacked)
			require.NoError(r, err)
			require.NoError(r, os.WriteFile(r.file(name), data, 0o600))
		}
		require.NoError(r, r.start(r.config))
		r.notice(3)
		require.NoError(r, r.offer("a", request(failedRoot(1), span{trace: 1, name: "late"})))
		pass(promptly)
		assert.Equal(r, []string{"held notice", "late error", "waiting notice"}, r.lines("a"))
		assert.Equal(r, "web", r.spans("a")[0].Service())
	}, onDisk(t), byTenant)
}

func writeFixture(r *rig) {
	spans := request(span{trace: 1, name: "passed"}, span{trace: 2, name: "waiting"}, span{trace: 3, name: "held"})
	require.NoError(r, r.offer("a", spans))
	require.NoError(r, r.offer("a", request(failedRoot(1))))
	pass(promptly)
	r.failWith(errDown)
	r.notice(2)
	require.NoError(r, r.Shutdown(r.Context()))
	folder := filepath.Join("testdata", fmt.Sprint("stored", storedVersion))
	require.NoError(r, os.MkdirAll(folder, 0o755))
	for _, path := range append(r.parcelFiles(), r.file(ringName)) {
		data, err := os.ReadFile(path)
		require.NoError(r, err)
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, _ = packer.Write(data)
		require.NoError(r, packer.Close())
		require.NoError(r, os.WriteFile(filepath.Join(folder, filepath.Base(path)+".gz"), packed.Bytes(), 0o644))
	}
}

const victimVariable = "KEEP_TEST_VICTIM_DIRECTORY"

// victimRequest has the first span of a trace, and ends the trace that began five requests ago.
// Every tenth fails. Spans that nothing keeps make the ring wrap.
func victimRequest(n int) []span {
	return []span{
		{trace: n + 5, name: fmt.Sprint("child ", n+5), service: fmt.Sprint(n / 50)},
		{trace: n, name: fmt.Sprint("root ", n), isRoot: true, failed: n >= 5 && n%10 == 0},
		{trace: 1 << 30, name: strings.Repeat("x", 5000)},
	}
}

// runVictim prints the number of each request that is taken. Its next consumer is down.
func runVictim(t *testing.T, directory string) {
	r := newRig(t, func(c *Config) { c.Directory = directory })
	r.failWith(errDown)
	for n := range 3000 {
		r.send(victimRequest(n)...)
		fmt.Println(n)
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func TestAProcessThatIsKilledAtAnyMomentLeavesEachKeptTraceWhole(t *testing.T) {
	if directory := os.Getenv(victimVariable); directory != "" {
		runVictim(t, directory)
		return
	}
	random := rand.New(rand.NewPCG(3, 4))
	for range 8 {
		directory := t.TempDir()
		victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		victim.Env = append(os.Environ(), victimVariable+"="+directory)
		_, err := victim.StdinPipe()
		require.NoError(t, err)
		out, err := victim.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, victim.Start())
		taken, killAt := 0, 10+random.IntN(700)
		for lines := bufio.NewScanner(out); lines.Scan(); taken++ {
			require.Equal(t, fmt.Sprint(taken), lines.Text())
			if taken == killAt {
				require.NoError(t, victim.Process.Kill())
			}
		}
		require.Error(t, victim.Wait())

		inBubble(t, func(r *rig) {
			pass(promptly)
			var want []string
			for n := range taken + 20 {
				if n >= taken {
					r.send(victimRequest(n)...)
				}
				if victimRequest(n)[1].failed {
					want = append(want, fmt.Sprint("child ", n, " error"), fmt.Sprint("root ", n, " error"))
				}
			}
			slices.Sort(want)
			r.expect(want...)
			assert.Empty(r, r.series("lost"))
		}, func(c *Config) { c.Directory = directory })
	}
}
