package markermapprocessor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/spanmark/spanmark/internal/collector/journal"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/storetest"
	"github.com/spanmark/spanmark/marker"
)

var (
	dropNoise   = map[string]any{"match": map[string]any{"name": "noise"}, "drop": true}
	dropQuick   = map[string]any{"match": map[string]any{"name": "quick", "shorter_than": "1h"}, "drop": true}
	threadRoots = map[string]any{"trace": "thread"}
)

func withRules(rules ...map[string]any) func(*Config) {
	return func(c *Config) {
		withStorage(c)
		c.Rules = rules
	}
}

// killInSend waits, and kills the processor if it sends a batch meanwhile: after the
// next consumer has taken that batch, and before the processor hears of it.
func (r *rig) killInSend(wait time.Duration) {
	var left *storetest.Store
	r.answerWith(func(context.Context) error {
		left = r.store.Copy()
		r.kills.Add(1)
		return nil
	})
	r.wait(wait)
	r.answer(nil)
	if left != nil {
		r.store = left
		r.kill()
	}
}

// distinctSpans describes the spans delivered, less their repeats.
func (r *rig) distinctSpans() []string {
	lines := map[string]bool{}
	for _, s := range r.spans() {
		line := fmt.Sprintln(s.TraceID(), s.SpanID(), "under", s.ParentSpanID(), s.Name(), s.Attributes().AsRaw())
		if s.Attr(marker.KeyStartUnknown) == "" {
			line += fmt.Sprint(uint64(s.StartTimestamp()), " to ", uint64(s.EndTimestamp()))
		}
		for _, event := range s.Events().All() {
			line += fmt.Sprint(" ", event.Name(), "@", uint64(event.Timestamp()))
		}
		lines[line] = true
	}
	return slices.Sorted(maps.Keys(lines))
}

// A script is what a few threads record, in rounds. Each marker comes within the wait
// of all that it needs, so without a kill its place does not depend on the ticks.
type script struct {
	random *rand.Rand
	rounds map[int][]span
	lastID uint64

	// These are of the thread being written. now is the time of its latest marker.
	thread int64
	round  int
	now    time.Duration
}

const roundTime = 700 * time.Millisecond

func newScript(seed uint64) *script {
	s := &script{random: rand.New(rand.NewPCG(seed, 0)), rounds: map[int][]span{}, lastID: 100}
	for s.thread = range 3 {
		for s.round = 0; s.round < 25; s.round += s.random.IntN(3) {
			// The markers of one thread were recorded under an ordinary span.
			s.work(0, uint64(s.thread/2), true)
		}
	}
	return s
}

func (s *script) newID() uint64 {
	s.lastID++
	return s.lastID
}

func (s *script) tick() time.Duration {
	s.now += time.Millisecond
	return s.now
}

// record has a marker end now, and arrive so many rounds later.
func (s *script) record(delay int, m span) {
	m.end = s.tick()
	m.start = cmp.Or(m.start, m.end)
	m.attrs = map[string]any{"thread.id": s.thread}
	if m.name == "fetch" {
		m.attrs["marker.key"] = fmt.Sprint(m.id / 2)
	}
	s.rounds[s.round+delay] = append(s.rounds[s.round+delay], m)
}

// work records an interval or a pair, with what happens in it. Only a pair lasts longer than the wait.
func (s *script) work(depth int, parent uint64, mayLast bool) {
	m := span{name: []string{"work", "work", "noise", "quick"}[s.random.IntN(4)], id: s.newID(), parent: parent}
	isPair := s.random.IntN(2) == 0
	lasts := mayLast && isPair && m.name == "work"
	if isPair {
		m.phase = "start"
		s.record(0, m)
	} else {
		m.phase, m.start = "interval", s.tick()
	}
	for range s.random.IntN(4 - depth) {
		if lasts {
			s.round += s.random.IntN(5)
		}
		s.inside(depth+1, m, lasts)
	}
	if mayLast {
		s.round += s.random.IntN(2)
	}
	if isPair {
		m.phase, m.id = "end", s.newID()
	}
	s.record(0, m)
}

// inside records something that happens in outer, and that may name it as its parent.
func (s *script) inside(depth int, outer span, mayLast bool) {
	switch choice := s.random.IntN(6); {
	case choice == 0 && outer.name == "work":
		s.record(0, span{name: "tick", phase: "instant", id: s.newID(), parent: outer.parent})
	case choice == 1 && depth == 1 && (outer.name == "work" || outer.parent != 0):
		// A pair that outlasts its parent, and whose start is sometimes missing.
		s.lastID += 1 - s.lastID%2
		start, end := s.newID(), s.newID()
		delay := 0
		if s.random.IntN(4) > 0 {
			s.record(0, span{name: "fetch", phase: "start", id: start, parent: outer.id})
			delay = s.random.IntN(20)
		}
		s.record(delay, span{name: "fetch", phase: "end", id: end, parent: outer.id})
	case choice == 2 && depth == 1 && outer.name == "noise" && outer.parent != 0:
		s.record(s.random.IntN(20), span{name: "late", phase: "interval", id: s.newID(), parent: outer.id})
	case choice == 3:
		s.work(depth, outer.id, mayLast)
	default:
		s.work(depth, outer.parent, mayLast)
	}
}

// play sends the script, with each thread in a trace of its own. pause has to take a round's time.
func (s *script) play(r *rig, pause func()) {
	for round := range slices.Max(slices.Collect(maps.Keys(s.rounds))) + 1 {
		td := traces(s.rounds[round]...)
		for _, m := range spantest.Spans(td) {
			m.SetTraceID(pcommon.TraceID{1, m.Attr("thread.id")[0]})
		}
		if td.SpanCount() > 0 {
			require.NoError(r, r.ConsumeTraces(r.Context(), td))
		}
		pause()
	}
	r.answer(nil)
	r.wait(2 * r.config.MaxOpen)
}

// disturb takes a round's time, in which the processor may be killed, or the next consumer go down or come back.
func (r *rig) disturb(random *rand.Rand) {
	switch random.IntN(12) {
	case 0, 1:
		r.killInSend(roundTime)
		return
	case 2:
		before := time.Duration(random.Int64N(int64(roundTime)))
		r.wait(before)
		r.kill()
		r.wait(roundTime - before)
		return
	case 3:
		r.answer(errDown)
	case 4, 5:
		r.answer(nil)
	}
	r.wait(roundTime)
}

func TestKillsAtRandomChangeNoParentAndNoRoot(t *testing.T) {
	for name, rules := range map[string][]map[string]any{
		"no rules":               nil,
		"drops":                  {dropNoise, dropQuick},
		"thread roots":           {threadRoots},
		"drops and thread roots": {dropNoise, dropQuick, threadRoots},
	} {
		configure := func(c *Config) {
			withRules(rules...)(c)
			c.MaxOpen = 2 * time.Minute
		}
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(30) {
				s := newScript(seed)
				var want []string
				withRig(t, configure, func(r *rig) {
					s.play(r, func() { r.wait(roundTime) })
					want = r.distinctSpans()
					require.NotEmpty(r, want)
				})
				withRig(t, configure, func(r *rig) {
					s.play(r, func() { r.disturb(s.random) })
					require.Equal(r, want, r.distinctSpans(), "seed %d", seed)
					require.Zero(r, r.store.Size(), "seed %d", seed)
				})
			}
		})
	}
}

func TestAKillBetweenTheBatchesOfAFlushLeavesNoMarkerWithoutItsParent(t *testing.T) {
	withRig(t, withStorage, func(r *rig) {
		fillsABatch := map[string]any{"text": strings.Repeat("x", 1<<20)}
		r.send(span{"outer", "interval", 9, request.id, 1, 100, fillsABatch}, query)
		r.answerWith(func(context.Context) error {
			if len(r.deliveries()) > 0 {
				return errDown
			}
			return nil
		})
		r.wait(due)
		require.Equal(r, []string{"outer"}, r.names())
		r.kill()
		r.answer(nil)
		r.wait(due)
		assert.Equal(r, spanID(9), spantest.Named(r.spans(), "query")[0].ParentSpanID())
	})
}

func TestARepeatKeepsItsTraceThoughAnEarlierMarkerNowLeavesWithIt(t *testing.T) {
	for _, configure := range []func(*Config){withStorage, withRules(threadRoots)} {
		withRig(t, configure, func(r *rig) {
			r.send(span{name: "second", phase: "interval", id: 9, start: 30, end: 40})
			r.wait(time.Second)
			r.send(span{name: "first", phase: "interval", id: 10, start: 10, end: 20})
			r.killInSend(due - time.Second)
			r.wait(2 * r.config.MaxOpen)
			repeats := spantest.Named(r.spans(), "second")
			require.Len(r, repeats, 2)
			assert.Equal(r, repeats[0].TraceID(), repeats[1].TraceID())
			assert.Equal(r, repeats[0].ParentSpanID(), repeats[1].ParentSpanID())
		})
	}
}

func TestAFullThreadRootIsCutAtTheSameSpanAfterAKill(t *testing.T) {
	run := func(pause func(*rig)) (lines []string) {
		withRig(t, withRules(threadRoots), func(r *rig) {
			for first := uint64(1); first < 6000; first += 2000 {
				var spans []span
				for id := first; id < first+2000; id++ {
					at := time.Duration(id) * 10
					spans = append(spans, span{name: "step", phase: "interval", id: id, start: at, end: at + 5})
				}
				r.send(spans...)
				pause(r)
				r.wait(due)
			}
			r.wait(2 * r.config.MaxOpen)
			lines = r.distinctSpans()
		})
		return lines
	}
	want := run(func(*rig) {})
	require.Len(t, want, 6002)
	assert.True(t, slices.Equal(want, run(func(r *rig) { r.killInSend(due) })))
}

func TestAMarkerFollowsItsParentToAnotherTraceAfterAKill(t *testing.T) {
	withRig(t, withRules(threadRoots), func(r *rig) {
		r.send(span{name: "outer", phase: "interval", id: 9, start: 1, end: 1000})
		r.wait(time.Second)
		r.send(span{name: "alone", phase: "end", id: 10, parent: 9, end: 900})
		r.wait(due - time.Second)
		require.Equal(r, []string{"outer"}, r.names())
		r.kill()
		r.wait(due)
		require.Equal(r, []string{"outer", "alone"}, r.names())
		assert.Equal(r, r.spans()[0].TraceID(), r.spans()[1].TraceID())
	})
}

func TestAStartWithoutAnIDKeepsTheOneThatItsChildrenName(t *testing.T) {
	withRig(t, withStorage, func(r *rig) {
		r.send(query, span{name: "job", phase: "start", start: 100})
		r.send(span{name: "step", phase: "interval", id: 9, start: 200, end: 300})
		r.wait(due)
		r.kill()
		r.send(jobEnd)
		r.wait(due)
		require.Equal(r, []string{"query", "step", "job"}, r.names())
		assert.Equal(r, r.spans()[2].SpanID(), r.spans()[1].ParentSpanID())
	})
}

func TestAnOpenStartKeepsLittleStoredAndStillFindsTheParentOfItsDroppedParent(t *testing.T) {
	configure := func(c *Config) {
		withRules(dropNoise)(c)
		c.MaxHeldMiB = 16 // The mapper then remembers 2,000 dropped intervals at most.
	}
	withRig(t, configure, func(r *rig) {
		start := jobOpen
		start.parent = 10
		r.send(start)
		for first := uint64(10); first < 20_000; first += 500 {
			var spans []span
			for id := first; id < first+500; id++ {
				spans = append(spans, span{name: "noise", phase: "interval", id: id, parent: request.id, end: 1})
			}
			r.send(spans...)
			r.wait(time.Second)
		}
		assert.Less(r, r.store.Size(), 200_000)
		r.kill()
		end := jobEnd
		end.parent = 10
		r.send(end)
		r.wait(due)
		require.Equal(r, []string{"job"}, r.names())
		assert.Equal(r, spanID(request.id), r.spans()[0].ParentSpanID())
	})
}

// A slowStore takes longer than the wait for each value.
type slowStore struct{ *storetest.Store }

func (s slowStore) Get(ctx context.Context, key string) ([]byte, error) {
	time.Sleep(2 * due)
	return s.Store.Get(ctx, key)
}

func TestAMarkerWaitsForAParentThatIsStillBeingReadFromTheStorage(t *testing.T) {
	withRig(t, withStorage, func(r *rig) {
		r.send(query)
		r.send(span{name: "outer", phase: "interval", id: 9, parent: request.id, start: 1, end: 100})
		stored := r.store.Copy()
		r.store = storetest.New()
		r.kill()
		require.NoError(r, r.Traces.(*markerProcessor).restore(r.Context(), slowStore{stored}))
		r.wait(due)
		require.Equal(r, []string{"outer", "query"}, r.names())
		assert.Equal(r, spanID(9), r.spans()[1].ParentSpanID())
	})
}

func TestADamagedMemoStaysAndTheMarkersComeBack(t *testing.T) {
	for _, memo := range []string{"", "x", "d1", "k1", "g{", "g{}", `g{"resource":"/w=="}`, `g{"root":{"id":"AA=="}}`} {
		withRig(t, withStorage, func(r *rig) {
			stored := r.Traces.(*markerProcessor).journal
			stored.Apply([]journal.Note{{Ticket: stored.NewMemo(nil), Data: []byte(memo)}}, nil)
			size := r.store.Size()
			r.send(query)
			r.kill()
			r.wait(2 * r.config.MaxOpen)
			assert.Equal(r, []string{"query"}, r.names())
			assert.Equal(r, size, r.store.Size(), "memo %q", memo)
		})
	}
}
