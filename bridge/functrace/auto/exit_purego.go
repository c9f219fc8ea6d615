//go:build purego

package auto

// atExit has no portable form: after os.Exit, the totals are those of the last flush.
func atExit(func()) {}
