package window

import (
	"encoding/binary"
	"math/bits"
)

const (
	// continuations are the bits that say, for each of eight bytes, that its number goes on in the next.
	continuations = 0x8080808080808080
	// skimmed is the most that skim reads of an event: its type, two bytes of time and eight of other numbers.
	skimmed = 1 + 2 + 8
	// mostTicks is the greatest time in two bytes.
	mostTicks = 1<<14 - 1
)

// skim passes over the commonest events for as long as they bear on no queried goroutine, and returns
// the data from the next event on. It leaves the scanner as [scanner.take] would, but decodes less.
func (s *scanner) skim(data []byte) []byte {
	if s.running != 0 && s.mayBeWanted[s.running&lowBits] {
		return data
	}
	tick := s.tick
	// running has the encoded id of the running goroutine, if hasSwitched.
	var running uint64
	hasSwitched := false
	at := 0
events:
	for at+skimmed < len(data) {
		event := (*[skimmed]byte)(data[at : at+skimmed : at+skimmed])
		ticks, numbersAt, numbers := uint64(event[1]), 2, binary.LittleEndian.Uint64(event[2:])
		if ticks > lowBits {
			ticks, numbersAt, numbers = ticks&lowBits|uint64(event[2])<<7, 3, binary.LittleEndian.Uint64(event[3:])
		}
		// Each of these has a bit for the last byte of every number from the first, second or third on.
		fromFirst := ^numbers & continuations
		fromSecond := fromFirst & (fromFirst - 1)
		fromThird := fromSecond & (fromSecond - 1)
		if ticks > mostTicks || fromThird == 0 { // The event may be longer than what was read.
			break
		}

		size := 0
		switch event[0] {
		case evGoSyscallEnd:
		case evGoSyscallBegin:
			size = sizeUpTo(fromSecond)
		case evGoStart:
			if s.mayBeWanted[numbers&lowBits] {
				break events
			}
			size, running, hasSwitched = sizeUpTo(fromSecond), numbers, true
		case evGoBlock:
			size, running, hasSwitched = sizeUpTo(fromSecond), 0, true
		case evGoDestroy:
			running, hasSwitched = 0, true
		case evGoUnblock:
			stack := firstOf(numbers >> (8 * sizeUpTo(fromSecond) & 63))
			if s.mayBeWanted[numbers&lowBits] || s.mayUnlock(stack) {
				break events
			}
			size = sizeUpTo(fromThird)
		default:
			break events
		}
		tick += ticks
		at += numbersAt + size
	}
	s.tick = tick
	if hasSwitched {
		s.running = int64(firstOf(running))
	}
	return data[at:]
}

// sizeUpTo returns the number of bytes up to and with the first that has a bit set.
func sizeUpTo(ends uint64) int { return bits.TrailingZeros64(ends)/8 + 1 }

// firstOf decodes the first of the numbers in eight bytes.
func firstOf(numbers uint64) (n uint64) {
	for shift := 0; ; shift += 7 {
		n |= numbers & lowBits << (shift & 63)
		if numbers&(lowBits+1) == 0 {
			return n
		}
		numbers >>= 8
	}
}
