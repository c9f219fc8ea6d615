package profilercli

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"time"
)

var (
	daemonPid = regexp.MustCompile(`daemon pid: (\d+)`)
	// cpuTicks finds utime and stime, the 12th and 13th fields after the name.
	cpuTicks = regexp.MustCompile(`\) (?:\S+ ){11}(\d+) (\d+)`)
	peakKiB  = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)
)

// tick is the unit of CPU time in /proc.
const tick = 10 * time.Millisecond

// Finish stops the daemon that holds the profile, and returns the CPU time and
// the peak resident memory that it took.
func (s *Session) Finish() (cpu time.Duration, peakBytes int64) {
	s.tb.Helper()
	defer s.try("stop", "s")
	pid := s.sum(daemonPid, s.try("session", "list").Stdout)
	proc := func(name string) string {
		text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
		if err != nil {
			s.tb.Fatal(err)
		}
		return string(text)
	}
	return time.Duration(s.sum(cpuTicks, proc("stat"))) * tick, s.sum(peakKiB, proc("status")) << 10
}

// sum adds up the numbers that a pattern captures.
func (s *Session) sum(pattern *regexp.Regexp, text string) (total int64) {
	s.tb.Helper()
	match := pattern.FindStringSubmatch(text)
	if match == nil {
		s.tb.Fatalf("%s is not in %q", pattern, text)
	}
	for _, digits := range match[1:] {
		n, _ := strconv.ParseInt(digits, 10, 64) // The patterns capture only digits.
		total += n
	}
	return total
}
