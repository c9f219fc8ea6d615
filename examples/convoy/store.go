package main

import (
	"crypto/sha256"
	"sync"
	"time"
)

type store struct {
	mu     sync.Mutex
	prices map[int]int
}

func newStore() *store { return &store{prices: map[int]int{}} }

// importPrices has the fault: it holds the lock while it does all its work.
func (s *store) importPrices() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for item, began := 0, time.Now(); time.Since(began) < 580*time.Millisecond; item++ {
		s.prices[item%1000] = computePrice(item)
	}
}

func computePrice(item int) int {
	digest := [sha256.Size]byte{byte(item)}
	for range 1000 {
		digest = sha256.Sum256(digest[:])
	}
	return int(digest[0])
}

func (s *store) price(item int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.prices[item]
}
