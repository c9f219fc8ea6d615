package journal_test

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/collector/journal"
	"github.com/spanmark/spanmark/internal/collector/relay"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/storetest"
)

// A run is a journal that has been replayed.
type run struct {
	*journal.Journal
	// names lists the replayed memos and spans, each with its tenant and its note if it has them.
	names   []string
	tickets map[string]journal.Ticket
	skipped []error
	status  error
}

func start(t *testing.T, store journal.Store) *run {
	t.Helper()
	r := &run{tickets: map[string]journal.Ticket{}}
	r.Journal = journal.New(store, relay.NewStatus(func(err error) { r.status = err }))
	memo := func(stored journal.Memo) error {
		r.names = append(r.names, strings.Join(stored.Metadata["tenant"], "")+string(stored.Data))
		r.tickets[string(stored.Data)] = stored.Ticket
		return nil
	}
	take := func(stored journal.Request) {
		for i, s := range spantest.Spans(stored.Spans) {
			r.names = append(r.names, strings.Join(stored.Metadata["tenant"], "")+s.Name()+string(stored.Notes[i]))
			r.tickets[s.Name()] = stored.Tickets[i]
		}
	}
	skip := func(err error) { r.skipped = append(r.skipped, err) }
	if err := r.Replay(t.Context(), journal.Replayer{Memo: memo, Request: take, Skip: skip}); err != nil {
		t.Fatal(err)
	}
	return r
}

// request puts three spans in a scope, and two scopes in a resource.
func request(names ...string) ptrace.Traces {
	td := ptrace.NewTraces()
	var scopes ptrace.ScopeSpansSlice
	var spans ptrace.SpanSlice
	for i, name := range names {
		if i%6 == 0 {
			scopes = td.ResourceSpans().AppendEmpty().ScopeSpans()
		}
		if i%3 == 0 {
			spans = scopes.AppendEmpty().Spans()
		}
		spans.AppendEmpty().SetName(name)
	}
	return td
}

func (r *run) append(t *testing.T, names ...string) {
	t.Helper()
	tickets, err := r.Append(nil, request(names...), nil)
	if err != nil {
		t.Fatal(err)
	}
	for i, name := range names {
		r.tickets[name] = tickets[i]
	}
}

func (r *run) done(names ...string) {
	var tickets []journal.Ticket
	for _, name := range names {
		tickets = append(tickets, r.tickets[name])
	}
	r.Done(tickets)
}

func (r *run) expect(t *testing.T, want ...string) {
	t.Helper()
	if diff := cmp.Diff(strings.Join(want, " "), strings.Join(r.names, " ")); diff != "" {
		t.Fatalf("replayed (-want +got):\n%s", diff)
	}
}

func TestAfterAnyKillJustThePendingSpansComeBackInOrder(t *testing.T) {
	for seed := range uint64(30) {
		random, store := rand.New(rand.NewPCG(seed, 0)), storetest.New()
		r := start(t, store)
		var pending []string
		for step := range 100 {
			var names []string
			switch random.IntN(3) {
			case 0:
				for i := range random.IntN(20) {
					names = append(names, fmt.Sprint(step, ".", i))
				}
				r.append(t, names...)
				pending = append(pending, names...)
			case 1:
				names = slices.DeleteFunc(slices.Clone(pending), func(string) bool { return random.IntN(3) == 0 })
				r.done(names...)
				pending = slices.DeleteFunc(pending, func(name string) bool { return slices.Contains(names, name) })
			case 2:
				store = store.Copy()
				r = start(t, store)
				r.expect(t, pending...)
			}
		}
		if r.done(pending...); store.Size() != 0 {
			t.Fatalf("seed %d: %d bytes are left when all is done", seed, store.Size())
		}
	}
}

func TestOnlyWantedAndPendingSpansKeepTheirRoom(t *testing.T) {
	store := storetest.New()
	r := start(t, store)
	noise := make([]byte, 10_000) // It does not compress.
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	long := hex.EncodeToString(noise)
	if _, err := r.Append(nil, request(long, "wanted"), []bool{false, true}); err != nil {
		t.Fatal(err)
	}
	r.append(t, long+"1", "open", long+"2", long+"3")
	r.done(long+"1", long+"2", long+"3")
	if store.Size() > 200 {
		t.Errorf("the store has %d bytes for two short spans", store.Size())
	}
	start(t, store).expect(t, "wanted", "open")
}

func TestMemosComeBackFirstWithTheirLatestContent(t *testing.T) {
	store := storetest.New()
	r := start(t, store)
	r.append(t, "a", "b")
	first, second := r.NewMemo(nil), r.NewMemo(nil)
	r.Apply([]journal.Note{{Ticket: second, Data: []byte("2")}, {Ticket: first, Data: []byte("1")}}, nil)
	r = start(t, store)
	r.expect(t, "1", "2", "a", "b")

	r.Apply([]journal.Note{{Ticket: r.tickets["2"], Data: []byte("3")}, {Ticket: r.tickets["b"], Data: []byte("!")}},
		[]journal.Ticket{r.tickets["1"], r.tickets["a"]})
	r = start(t, store)
	r.expect(t, "3", "b!")
	if r.done("3", "b"); store.Size() != 0 {
		t.Errorf("%d bytes are left when all is done", store.Size())
	}
}

func TestWhatCannotBeNotedAsDoneIsTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, errFull := storetest.New(), errors.New("no space left")
		r := start(t, store)
		r.append(t, "a")
		store.Fail(errFull)
		if r.done("a"); !errors.Is(r.status, errFull) {
			t.Errorf("the status is %v", r.status)
		}
		time.Sleep(time.Minute)
		store.Fail(nil)
		r.append(t, "b")
		time.Sleep(time.Minute)
		if err := errors.Join(r.Close(t.Context()), r.status); err != nil {
			t.Error(err)
		}
		start(t, store).expect(t, "b")
	})
}

func TestADamagedRequestStaysAndTheOthersComeBack(t *testing.T) {
	for _, key := range []string{"request/0", "state/0"} {
		store := storetest.New()
		r := start(t, store)
		r.append(t, "a")
		r.append(t, "b")
		if err := store.Write(t.Context(), []journal.Change{{Key: key, Value: []byte("\x0a\xffjunk")}}); err != nil {
			t.Fatal(err)
		}
		start(t, store).append(t, "c")
		r = start(t, store)
		r.expect(t, "b", "c")
		if len(r.skipped) != 1 || !strings.HasPrefix(r.skipped[0].Error(), key) {
			t.Errorf("skipped %q, want one error that names %s", r.skipped, key)
		}
	}
}

func TestAStoreOfVersion1Opens(t *testing.T) {
	start(t, storetest.Load(t, "testdata/journal-v1.json")).expect(t, "shop/memo", "shop/b:note", "shop/c", "e")
}

func TestAStoreOfALaterVersionIsRefused(t *testing.T) {
	store := storetest.New()
	if err := store.Write(t.Context(), []journal.Change{{Key: "head", Value: []byte(`{"version":2}`)}}); err != nil {
		t.Fatal(err)
	}
	err := journal.New(store, nil).Replay(t.Context(), journal.Replayer{})
	if err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("got %v", err)
	}
}
