package keepprocessor

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A model says which spans must arrive: all that were taken of a kept trace, and those that pass at once.
type model struct {
	*rig
	random *rand.Rand
	// taken has the spans of the requests that were answered without an error.
	taken  []sentSpan
	isKept map[int]bool
	// step sets which traces are under way. Each is so for a fraction of the ring.
	step, lastSpan int
}

type sentSpan struct {
	span
	tenant string
}

func (s sentSpan) passesAtOnce() bool { return s.trace < 0 || s.attrs != nil || s.resource != nil }

func (m *model) someTrace() int { return 1 + m.step/2 + m.random.IntN(10) }

func (m *model) someSpan() span {
	m.lastSpan++
	padding := m.random.IntN(2000)
	if m.random.IntN(40) == 0 {
		padding = 20 << 10 // It takes fragments.
	}
	s := span{trace: m.someTrace(), name: fmt.Sprint(m.lastSpan, " ", strings.Repeat("x", padding))}
	// Some services last, and some come and go.
	s.service = fmt.Sprint("service ", m.random.IntN(2)*m.step/30, strings.Repeat("y", 500*m.random.IntN(3)))
	switch m.random.IntN(60) {
	case 0:
		s.isRoot, s.failed = true, true
	case 1:
		s.took = time.Second
	case 2:
		s.attrs = keptByRecorder
	case 3:
		s.resource, s.took = followsNotices, time.Second
	case 4, 5, 6:
		s.trace = -s.trace
	case 7:
		s.failed = true
	}
	return s
}

// sendSome retries until the request is taken, and sometimes once more.
func (m *model) sendSome() {
	tenant := []string{"a", "b"}[m.random.IntN(2)]
	var spans, held []span
	for range 1 + m.random.IntN(8) {
		s := sentSpan{m.someSpan(), tenant}
		spans = append(spans, s.span)
		m.taken = append(m.taken, s)
		if !s.passesAtOnce() {
			held = append(held, s.span)
		}
		if s.attrs != nil || !s.passesAtOnce() && (s.isRoot || s.took > 0) {
			m.isKept[s.trace] = true
		}
	}
	for m.offer(tenant, request(spans...)) != nil {
		m.failWith(nil)
		pass(time.Second)
	}
	if m.random.IntN(10) == 0 && len(held) > 0 {
		_ = m.offer(tenant, request(held...))
	}
}

func (m *model) act() {
	switch choice := m.random.IntN(100); {
	case choice < 6:
		n := m.someTrace()
		m.notice(n)
		m.isKept[n] = true
	case choice < 10:
		m.failWith(errDown)
	case choice < 20:
		pass(time.Duration(m.random.IntN(300)) * time.Millisecond)
	case choice < 22 && m.config.Directory != "":
		pass(promptly)
		if choice == 20 {
			m.kill()
		} else {
			m.restart()
		}
		// A server gives a new follower its last minutes again.
		for n := range m.isKept {
			m.notice(n)
		}
	default:
		m.sendSome()
	}
}

func (m *model) check() {
	describe := func(tenant, name, service string, isMarked bool) string {
		number, _, _ := strings.Cut(name, " ")
		return fmt.Sprint(tenant, number, "/", len(name), strings.TrimRight(service, "y"), "/", len(service), isMarked)
	}
	want, got := map[string]int{}, map[string]int{}
	for _, s := range m.taken {
		if s.passesAtOnce() || m.isKept[s.trace] {
			want[describe(s.tenant, s.name, s.service, s.attrs != nil || !s.passesAtOnce())]++
		}
	}
	for _, tenant := range []string{"", "a", "b"} {
		for _, s := range m.spans(tenant) {
			got[describe(tenant, s.Name(), s.Service(), isMarkedAsKept(s.Span))]++
		}
	}
	require.Equal(m, want, got)
	require.Less(m, len(got), len(m.taken)*3/4)
	require.Empty(m, m.series("lost"))
}

func TestKeptTracesArriveWholeAndOnceAndNoOthers(t *testing.T) {
	for seed := range uint64(16) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			changes := []func(*Config){byTenant, func(c *Config) { c.Slow = time.Second }}
			if seed%4 != 0 {
				changes = append(changes, onDisk(t))
			}
			inBubble(t, func(r *rig) {
				m := &model{rig: r, random: rand.New(rand.NewPCG(seed, 0)), isKept: map[int]bool{}}
				for m.step = range 800 { // The ring wraps a few times.
					m.act()
				}
				r.failWith(nil)
				pass(time.Minute)
				m.check()
			}, changes...)
		})
	}
}
