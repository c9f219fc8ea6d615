package keepserverexporter

import (
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/plog"
)

func TestAPollGetsWhatFollowsItsCursorOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, 100)
		empty := r.poll("")
		require.Zero(t, empty.took, "a first poll learns its cursor at once")
		r.add(1, 2, 1)
		first := r.poll(empty.cursor)
		r.add(2, 3)
		second := r.poll(first.cursor)
		third := r.poll(second.cursor)

		assert.Equal(t, []int{1, 2}, first.traces)
		assert.Equal(t, []int{3}, second.traces)
		assert.Empty(t, third.traces)
		assert.Equal(t, 25*time.Second, r.poll(third.cursor).took)
		assert.Equal(t, []int{3, 2, 3},
			[]int{r.count("received", "new"), r.count("received", "repeat"), r.count("served", "")})
	})
}

func TestAnyOtherCursorGetsEverythingAgainInPages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, other := newRig(t, 10_000), newRig(t, 10)
		r.add(numbers(1, 10_005)...)
		other.add(1)
		run := r.board.run
		for _, cursor := range []string{"", other.poll("").cursor, "7", "%ff", run, run + "-1", run + "10006"} {
			first := r.poll(cursor)
			second := r.poll(first.cursor)
			assert.Len(t, first.traces, 8192, cursor)
			assert.Equal(t, numbers(6, 10_005), append(first.traces, second.traces...), cursor)
			assert.Empty(t, first.missed+second.missed, cursor)
			assert.Zero(t, first.took+second.took, cursor)
		}
	})
}

func TestNoticesThatAreGoneCountAsMissed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, 3)
		start := r.poll("").cursor
		r.add(1, 2, 3, 4, 5)
		pushedOut := r.poll(start)
		assert.Equal(t, []int{3, 4, 5}, pushedOut.traces)
		assert.Equal(t, "2", pushedOut.missed)

		time.Sleep(5 * time.Minute)
		expired := r.poll(start)
		assert.Empty(t, expired.traces)
		assert.Equal(t, "5", expired.missed)
		assert.Empty(t, r.poll(expired.cursor).missed)
		assert.Equal(t, []int{2, 7}, []int{r.count("evicted", ""), r.count("missed", "")})
		assert.Empty(t, r.board.held)
	})
}

func TestRetentionGoesByWhenANoticeWasMade(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, 10)
		r.addMadeAt(time.Now().Add(-time.Hour), 1)
		r.addMadeAt(time.Now().Add(-4*time.Minute), 2)
		r.addMadeAt(time.Now().Add(time.Hour), 3)
		assert.Equal(t, []int{2, 3}, r.poll("").traces)
		assert.Equal(t, 1, r.count("received", "expired"))
		time.Sleep(time.Minute)
		assert.Equal(t, []int{3}, r.poll("").traces)
		time.Sleep(4 * time.Minute)
		assert.Empty(t, r.poll("").traces)
	})
}

func TestAnOrdinaryLogRecordIsNoNotice(t *testing.T) {
	r, logs := newRig(t, 10), plog.NewLogs()
	logs.ResourceLogs().AppendEmpty().ScopeLogs().AppendEmpty().LogRecords().AppendEmpty().SetTraceID([16]byte{1})
	require.NoError(t, r.consume(t.Context(), logs))
	assert.Empty(t, r.poll("").traces)
	assert.Equal(t, 1, r.count("received", "invalid"))
}

func TestThousandsOfWaitingPollsGetOneBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, 10)
		cursor := r.poll("").cursor
		answers := make([]answer, 5000)
		var polls sync.WaitGroup
		for i := range answers {
			polls.Go(func() { answers[i] = r.poll(cursor) })
		}
		time.Sleep(time.Second)
		assert.Equal(t, len(answers), r.count("polls", ""))
		r.add(1)
		time.Sleep(40 * time.Millisecond)
		r.add(2)
		polls.Wait()

		for _, a := range answers {
			require.Equal(t, []int{1, 2}, a.traces)
			require.Equal(t, 1050*time.Millisecond, a.took)
		}
		assert.Zero(t, r.count("polls", ""))
	})
}

// A stuckWriter takes no byte until release is closed.
type stuckWriter struct {
	*httptest.ResponseRecorder
	release chan struct{}
}

func (w stuckWriter) Write(text []byte) (int, error) {
	<-w.release
	return w.ResponseRecorder.Write(text)
}

func TestAStuckClientBlocksNothingAndStillGetsItsOwnPage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, 200)
		r.add(numbers(1, 200)...)
		prompt := httptest.NewRecorder()
		r.answerPoll(prompt, r.request(""))
		stuck := stuckWriter{httptest.NewRecorder(), make(chan struct{})}
		go r.answerPoll(stuck, r.request(""))
		synctest.Wait()

		r.add(numbers(201, 1000)...)
		assert.Equal(t, numbers(801, 1000), r.poll("").traces)
		close(stuck.release)
		synctest.Wait()
		assert.Equal(t, prompt.Body.String(), stuck.Body.String())
	})
}
