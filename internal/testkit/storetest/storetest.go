// Package storetest has a store for journals that lies in memory, and that a test
// can make fail, or copy as a kill would leave it.
package storetest

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/spanmark/spanmark/internal/collector/journal"
)

// A Store is a [journal.Store].
type Store struct {
	mu     sync.Mutex
	values map[string][]byte
	err    error
}

// New returns an empty store.
func New() *Store { return &Store{values: map[string][]byte{}} }

// Load returns a store with the keys and values of a JSON file, where values are in base64.
func Load(tb testing.TB, path string) *Store {
	tb.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		tb.Fatal(err)
	}
	s := New()
	if err := json.Unmarshal(data, &s.values); err != nil {
		tb.Fatal(err)
	}
	return s
}

// Get implements [journal.Store].
func (s *Store) Get(_ context.Context, key string) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.values[key], nil
}

// Write implements [journal.Store].
func (s *Store) Write(_ context.Context, changes []journal.Change) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return s.err
	}
	for _, c := range changes {
		if c.Value == nil {
			delete(s.values, c.Key)
		} else {
			s.values[c.Key] = c.Value
		}
	}
	return nil
}

// Close implements [journal.Store].
func (*Store) Close(context.Context) error { return nil }

// Fail makes writes fail with err, or work again if that is nil.
func (s *Store) Fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = err
}

// Copy returns a store that has what this one has now.
func (s *Store) Copy() *Store {
	s.mu.Lock()
	defer s.mu.Unlock()
	return &Store{values: maps.Clone(s.values)}
}

// Size returns the bytes of the requests and their states.
func (s *Store) Size() (size int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, value := range s.values {
		if key != "head" && !strings.HasPrefix(key, "own/") {
			size += len(value)
		}
	}
	return size
}
