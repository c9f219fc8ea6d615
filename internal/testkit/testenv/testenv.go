// Package testenv finds what tests need from outside the repository: real
// captures, which lie in the folder ../shared, and other programs.
//
// A clone need not have ../shared beside it. Without that folder, a test that
// needs a capture skips, in CI too. With it, a missing capture fails the test.
// A missing program skips a test, except in CI, where it fails.
package testenv

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// Root returns the top folder of the repository.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// Shared returns the path of a real capture, given as a slash-separated path
// below ../shared/data.
func Shared(tb testing.TB, name string) string {
	tb.Helper()
	return findCapture(tb, filepath.Join(Root(), "..", "shared"), name)
}

// findCapture is [Shared], given the folder that stands for ../shared.
func findCapture(tb testing.TB, shared, name string) string {
	tb.Helper()
	_, err := os.Stat(shared)
	if errors.Is(err, fs.ErrNotExist) {
		tb.Skipf("the capture %s is not at hand: there is no folder %s", name, shared)
	}
	path := filepath.Join(shared, "data", filepath.FromSlash(name))
	_, err = os.Stat(path)
	if err != nil {
		tb.Fatalf("the folder %s exists, but lacks the capture %s: %v", shared, name, err)
	}
	return path
}

// ReadShared returns the content of the capture that [Shared] finds.
func ReadShared(tb testing.TB, name string) []byte {
	tb.Helper()
	data, err := os.ReadFile(Shared(tb, name))
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

// Missing ends a test that cannot run without the program named. The test fails
// in CI, and skips elsewhere.
func Missing(tb testing.TB, what string) {
	tb.Helper()
	if os.Getenv("CI") != "" {
		tb.Fatalf("%s is missing", what)
	}
	tb.Skipf("%s is missing", what)
}
