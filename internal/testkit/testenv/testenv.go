// Package testenv finds what tests need from outside the repository. Where it
// is missing a test skips, except in CI, where it fails.
package testenv

import (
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
	path := filepath.Join(Root(), "..", "shared", "data", filepath.FromSlash(name))
	if _, err := os.Stat(path); err != nil {
		Missing(tb, "the capture ../shared/data/"+name)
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

// Missing ends a test that cannot run without the thing named.
func Missing(tb testing.TB, what string) {
	tb.Helper()
	if os.Getenv("CI") != "" {
		tb.Fatalf("%s is missing", what)
	}
	tb.Skipf("%s is missing", what)
}
