package cpubench

// PerCall returns a case whose cost is the process's CPU time for one call, in nanoseconds. That includes the garbage
// collector's. run must make n calls.
func PerCall(name string, calls int, run func(n int)) Case {
	return Case{Name: name, Run: func() float64 {
		return float64(Process(func() { run(calls) })) / float64(calls)
	}}
}
