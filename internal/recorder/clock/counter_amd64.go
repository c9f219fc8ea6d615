//go:build linux && !purego

package clock

import "os"

func rdtsc() uint64

// The kernel keeps time by the counter only if it runs at one rate, and in step
// on all CPUs.
var trusted = func() bool {
	source, _ := os.ReadFile("/sys/devices/system/clocksource/clocksource0/current_clocksource")
	return string(source) == "tsc\n"
}()
