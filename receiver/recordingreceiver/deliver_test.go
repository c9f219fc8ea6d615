package recordingreceiver

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/internal/recorder/rundir"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/receiver/recordingreceiver/internal/receipt"
)

// permanent is the error that the OTLP exporters return for a code that OTLP does not retry.
func permanent(code codes.Code) error {
	return consumererror.NewPermanent(status.Error(code, "the backend says no"))
}

// leaveRecording leaves the recording of a killed program, with a span for each name.
func (r *rig) leaveRecording(names ...string) {
	dir := r.t.TempDir()
	rec, err := bridge.New(shop, bridge.WithDir(dir), bridge.WithBufferSize(1<<20))
	require.NoError(r.t, err)
	for _, name := range names {
		_, span := rec.TracerProvider().Tracer("shop").Start(r.t.Context(), name)
		span.End()
	}
	require.NoError(r.t, os.CopyFS(r.dir, os.DirFS(dir)))
	require.NoError(r.t, rec.Shutdown(r.t.Context()))
}

// withEachKindOfFile runs a test for a file whose progress is stored, and for one that notes
// it in itself. The file has a span for each name, and is to be deleted once it is sent.
func withEachKindOfFile(t *testing.T, names []string, test func(*testing.T, *rig)) {
	for _, kind := range []string{"counted", "claimed"} {
		t.Run(kind, func(t *testing.T) {
			inRig(t, func(t *testing.T, r *rig) {
				r.cfg.DeleteAfterSend = true
				if kind == "claimed" {
					r.cfg.Storage = nil
					r.leaveRecording(names...)
				} else {
					r.write("file", lines(names...))
				}
				test(t, r)
			})
		})
	}
}

func (r *rig) filesLeft() int {
	entries, err := os.ReadDir(r.dir)
	require.NoError(r.t, err)
	return len(entries)
}

// expectInAnyOrder is [rig.expect] for spans that may have overtaken each other.
func (r *rig) expectInAnyOrder(want ...string) {
	r.t.Helper()
	var got []string
	for _, s := range r.settled() {
		got = append(got, s.Name())
	}
	assert.ElementsMatch(r.t, want, got)
}

func TestAFileIsSentOnceTheRefusalEnds(t *testing.T) {
	for _, code := range []codes.Code{
		codes.Unauthenticated, codes.PermissionDenied, codes.Unimplemented, codes.NotFound,
		codes.InvalidArgument, codes.Unknown,
	} {
		for _, restarts := range []bool{false, true} {
			t.Run(fmt.Sprint(code, " restart ", restarts), func(t *testing.T) {
				names := strings.Split("abcdefgh", "")
				withEachKindOfFile(t, names, func(t *testing.T, r *rig) {
					r.cfg.MaxBatchBytes = 1 // Each span is a batch.
					r.setRefuse(func(int) error { return permanent(code) })
					r.start()
					pass(10 * time.Minute)
					r.expect()
					assert.ErrorContains(t, r.health(), "the backend says no")
					assert.Zero(t, r.logs.FilterMessage("Sent a file").Len())
					assert.Equal(t, 1, r.filesLeft())

					if restarts {
						r.stop()
					}
					r.setRefuse(nil)
					if restarts {
						r.fault = nil // The Collector starts a component with the status OK.
						r.start()
					} else if code == codes.InvalidArgument || code == codes.Unknown {
						pass(15 * time.Minute) // The pause has grown with the outage.
					}
					r.expectInAnyOrder(names...)
					assert.NoError(t, r.health())
					assert.Zero(t, r.filesLeft())
				})
			})
		}
	}
}

func TestABatchThatIsNeverTakenHoldsUpNothingAndRepeatsNothing(t *testing.T) {
	for name, refusal := range map[string]error{
		"bad":       permanent(codes.InvalidArgument),
		"forbidden": permanent(codes.PermissionDenied),
		"failing":   errBackendDown,
	} {
		t.Run(name, func(t *testing.T) {
			withEachKindOfFile(t, []string{"a", "poison", "b"}, func(t *testing.T, r *rig) {
				r.cfg.MaxBatchBytes = 1
				r.setAnswer(refusing("poison", refusal))
				r.start()
				r.expect("a", "b")
				r.write("later", lines("c"))
				pass(10 * time.Minute)
				r.restart()
				r.expect("a", "b", "c")
				assert.Equal(t, 1, r.filesLeft())

				r.setAnswer(nil)
				r.expect("a", "b", "c", "poison")
				assert.Zero(t, r.filesLeft())
			})
		})
	}
}

// refusing answers with an error to each batch that has a span of some name.
func refusing(name string, err error) func(context.Context, ptrace.Traces) error {
	return func(ctx context.Context, td ptrace.Traces) error {
		if len(spantest.Named(spantest.Spans(td), name)) > 0 {
			return err
		}
		return confirm(ctx, td)
	}
}

func TestABadBatchIsOfferedEverMoreRarelyAndCountedOnce(t *testing.T) {
	withEachKindOfFile(t, []string{"a", "b"}, func(t *testing.T, r *rig) {
		tries := 0
		r.setRefuse(func(int) error { tries++; return permanent(codes.InvalidArgument) })
		r.start()
		pass(4 * time.Hour)
		const triesATurn = 3 // The batch and its halves.
		assert.InDelta(t, 12+3, tries/triesATurn, 1, "12 doublings reach an hour, and then it is one an hour")
		assert.EqualValues(t, 2, r.metric("spans_dropped"))
		assert.EqualValues(t, 1, r.metric("files_read", "refused"))
		assert.Len(t, r.warnings(), 1)
	})
}

func TestOnlyTheRefusedSpansOfABatchStayOwed(t *testing.T) {
	good := strings.Split("abcdefg", "")
	withEachKindOfFile(t, slices.Insert(slices.Clone(good), 2, "poison"), func(t *testing.T, r *rig) {
		r.setAnswer(refusing("poison", permanent(codes.InvalidArgument)))
		r.start()
		r.expectInAnyOrder(good...)
		assert.EqualValues(t, 1, r.metric("spans_dropped"))
		assert.ErrorContains(t, r.health(), "the backend says no")
		r.restart()
		r.expectInAnyOrder(good...)
		assert.Equal(t, 1, r.filesLeft())

		r.setAnswer(nil)
		r.expectInAnyOrder(append(good, "poison")...)
		assert.Zero(t, r.filesLeft())
	})
}

func TestAnOutageWhileABatchIsHalvedRepeatsNothing(t *testing.T) {
	good := strings.Split("abcdefg", "")
	withEachKindOfFile(t, append([]string{"poison"}, good...), func(_ *testing.T, r *rig) {
		r.setAnswer(refusing("poison", permanent(codes.InvalidArgument)))
		r.setRefuse(func(accepted int) error {
			if accepted > 0 {
				return errBackendDown
			}
			return nil
		})
		r.start()
		r.expect("d", "e", "f", "g")
		r.stop()
		r.setRefuse(nil)
		r.start()
		r.expectInAnyOrder(good...)
	})
}

func TestABatchThatIsOnlyTooLargeArrivesInHalves(t *testing.T) {
	withEachKindOfFile(t, []string{"a", "b", "c"}, func(t *testing.T, r *rig) {
		r.setAnswer(func(ctx context.Context, td ptrace.Traces) error {
			if td.SpanCount() > 1 {
				return permanent(codes.ResourceExhausted)
			}
			return confirm(ctx, td)
		})
		r.start()
		r.expectInAnyOrder("a", "b", "c")
		assert.Empty(t, r.warnings())
		assert.Zero(t, r.filesLeft())
	})
}

func TestABadSpanDoesNotTakeLaterLinesWithIt(t *testing.T) {
	inRig(t, func(_ *testing.T, r *rig) {
		r.setAnswer(refusing("poison", permanent(codes.InvalidArgument)))
		r.write("log", lines("poison", "a"))
		r.start()
		r.expect("a")
		r.write("log", lines("b"))
		r.expect("a", "b")
		r.restart()
		r.expect("a", "b")
	})
}

func rejecting(spans int64) func(context.Context, ptrace.Traces) error {
	return func(ctx context.Context, _ ptrace.Traces) error {
		receipt.FromContext(ctx).NoteRejected(receipt.NewExporter(), spans, "over quota")
		return nil
	}
}

func TestABatchThatIsRejectedWholeStaysOwed(t *testing.T) {
	withEachKindOfFile(t, []string{"a", "b"}, func(t *testing.T, r *rig) {
		r.setAnswer(rejecting(2))
		r.start()
		pass(time.Minute)
		assert.ErrorContains(t, r.health(), "over quota")
		assert.Equal(t, 1, r.filesLeft())

		r.mu.Lock()
		r.answer, r.accepted = nil, nil
		r.mu.Unlock()
		pass(time.Minute)
		r.expect("a", "b")
		assert.Zero(t, r.filesLeft())
	})
}

func TestAFileStaysUnlessEveryBackendIsKnownToHaveAllOfIt(t *testing.T) {
	for name, c := range map[string]struct {
		exporters int
		answer    func(context.Context, ptrace.Traces) error
	}{
		"a partial success": {1, rejecting(1)},
		"a queue":           {1, func(context.Context, ptrace.Traces) error { return nil }},
		"a second exporter": {2, confirm},
		"a connector":       {0, confirm},
		"another span in a span's place": {1, func(ctx context.Context, td ptrace.Traces) error {
			spantest.Spans(td)[0].SetSpanID(pcommon.SpanID{9})
			return confirm(ctx, td)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			withEachKindOfFile(t, []string{"a", "b"}, func(t *testing.T, r *rig) {
				r.exporters, r.answer = c.exporters, c.answer
				r.start()
				r.expect("a", "b")
				assert.NotEmpty(t, r.warnings())

				// A later look at the file, under a better configuration, knows that too.
				r.stop()
				r.exporters, r.answer = 1, nil
				require.NoError(t, rundir.Prune(r.dir, 1<<30))
				entries, err := os.ReadDir(r.dir)
				require.NoError(t, err)
				require.Len(t, entries, 1)
				require.NoError(t, os.Chtimes(r.path(entries[0].Name()), time.Time{}, time.Unix(1, 0)))
				r.start()
				r.expect("a", "b")
				assert.EqualValues(t, 1, r.metric("files_read"))
				assert.Equal(t, 1, r.filesLeft())
			})
		})
	}
}

func TestARecordingStaysIfTheBackendRefusedSpansOfItsProgram(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		r.cfg.DeleteAfterSend = true
		r.leaveRecording("a")
		paths, err := rundir.Runs(r.dir)
		require.NoError(t, err)
		claim, err := rundir.NewClaim(paths[0])
		require.NoError(t, err)
		require.NoError(t, errors.Join(claim.Acknowledge(0, nil, ring.Counts{Spans: 1}), claim.Release()))
		r.start()
		r.expect("a")
		assert.Equal(t, 1, r.filesLeft())
	})
}

func TestTheStatusLeavesOutTheBackendsAddressAndEndsWithTheFile(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		r.setRefuse(func(int) error {
			return &url.Error{Op: "Post", URL: "http://ann:" + secret + "@localhost", Err: errBackendDown}
		})
		r.write("a", lines("a"))
		r.start()
		r.expect()
		require.ErrorContains(t, r.health(), errBackendDown.Error())
		assert.NotContains(t, r.health().Error(), secret)

		require.NoError(t, os.Remove(r.path("a")))
		r.expect()
		assert.NoError(t, r.health())
	})
}

func TestAFullStorageShowsInTheStatus(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.storage.isFull.Store(true)
		r.write("a.jsonl", lines("a"))
		r.start()
		r.expect("a")
		require.ErrorContains(t, r.health(), "cannot use the storage")

		r.storage.isFull.Store(false)
		r.write("b.jsonl", lines("b"))
		r.expect("a", "b")
		assert.NoError(t, r.health())
	})
}

func TestThePasswordInABackendsURLIsInNeitherStatusNorLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.setRefuse(func(int) error {
			return status.Error(codes.Unauthenticated, "request to http://me:"+secret+"@host/v1 responded with 401")
		})
		r.write("a.jsonl", lines("a"))
		r.start()
		r.expect()
		require.ErrorContains(t, r.health(), "request to http://host responded with 401")
		assert.NotContains(t, strings.Join(r.warnings(), "\n"), secret)
	})
}
