//go:build !purego && (amd64 || arm64)

package proc

// wordOfG returns the word at an offset in the runtime's record of the calling
// goroutine.
func wordOfG(offset uintptr) int64

// idOffset is where that record holds the id, or zero if that is not certain.
var idOffset = findIDOffset()

// Goroutine returns the id of the calling goroutine: the word at idOffset, or
// else parseGoroutine's result.
func Goroutine() int64

// findIDOffset looks for the one word that is the id in each of several
// goroutines, since the record's layout changes between Go releases.
func findIDOffset() uintptr {
	const words = 32 // The record has had more than this in every release.
	var differs [words]bool
	for range 4 {
		done := make(chan struct{})
		go func() {
			defer close(done)
			id := parseGoroutine()
			for i := range differs {
				differs[i] = differs[i] || wordOfG(uintptr(i)*8) != id
			}
		}()
		<-done
	}
	var offset uintptr
	for i := range differs {
		if differs[i] {
			continue
		}
		if offset != 0 {
			return 0
		}
		offset = uintptr(i) * 8
	}
	return offset
}
