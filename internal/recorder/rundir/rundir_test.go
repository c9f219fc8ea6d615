package rundir_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/spanmark/spanmark/internal/recorder/rundir"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func names(t *testing.T, dir string) (list []string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
	for _, entry := range entries {
		list = append(list, entry.Name())
	}
	return list
}

// create returns a live file in a folder that has no other yet, and its path.
func create(t *testing.T, dir string, size int) (*rundir.File, string) {
	t.Helper()
	file, err := rundir.Create(dir, size)
	must(t, err)
	t.Cleanup(func() { must(t, errors.Join(file.Release(), file.Memory.Unmap())) })
	return file, filepath.Join(dir, names(t, dir)[0])
}

// leave writes a file that was last changed some hours ago, and returns its name.
func leave(t *testing.T, dir, name string, size, hoursAgo int) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.WriteFile(path, make([]byte, size), 0o600))
	must(t, os.Chtimes(path, time.Time{}, time.Now().Add(-time.Duration(hoursAgo)*time.Hour)))
	return name
}

func ourName(kind string, n int) string {
	return fmt.Sprintf("%s-20260102T030405Z-7-%08x.spanmark", kind, n)
}

func checkPrune(t *testing.T, dir string, budget int64, want ...string) {
	t.Helper()
	must(t, rundir.Prune(dir, budget))
	slices.Sort(want)
	if got := names(t, dir); !slices.Equal(got, want) {
		t.Errorf("a budget of %d leaves %q, want %q", budget, got, want)
	}
}

func TestANewPathNamesItsKindTimeAndProcess(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "not", "there")
	first, err := rundir.NewPath(dir, "hang")
	must(t, err)
	second, err := rundir.NewPath(dir, "hang")
	must(t, err)
	if first == second || filepath.Dir(first) != dir || len(names(t, dir)) != 0 {
		t.Errorf("got %s and %s, in a folder with %q", first, second, names(t, dir))
	}

	form := regexp.MustCompile(fmt.Sprintf(`^hang-(\w+)-%d-[0-9a-f]{8}\.spanmark$`, os.Getpid()))
	parts := form.FindStringSubmatch(filepath.Base(first))
	if parts == nil {
		t.Fatalf("%s does not match %s", first, form)
	}
	when, err := time.Parse("20060102T150405Z", parts[1])
	if err != nil || time.Since(when).Abs() > 10*time.Minute {
		t.Errorf("%s is not the time now in UTC: %v", parts[1], err)
	}
}

func TestStoresToTheMemoryAreInTheFileEvenAfterRelease(t *testing.T) {
	const size = 2<<20 + 5 // The file is filled in several writes, and the last is short.
	file, path := create(t, t.TempDir(), size)
	file.Memory[0] = 1
	must(t, file.Release())
	file.Memory[size-1] = 2

	want := make([]byte, size)
	want[0], want[size-1] = 1, 2
	got, err := os.ReadFile(path)
	must(t, err)
	if !bytes.Equal(got, want) {
		t.Errorf("the file's %d bytes are not the %d of the memory", len(got), size)
	}
}

func TestOnlyTheUserCanReadTheFileAndItsNewFolder(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no permission bits")
	}
	dir := filepath.Join(t.TempDir(), "new")
	_, file := create(t, dir, 4096)
	for _, path := range []string{dir, file} {
		info, err := os.Stat(path)
		must(t, err)
		if info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
	}
}

func TestAFailedCreateLeavesNoFile(t *testing.T) {
	dir := t.TempDir()
	if _, err := rundir.Create(dir, 0); err == nil || len(names(t, dir)) != 0 {
		t.Errorf("mapping no bytes gives %v, and leaves %q", err, names(t, dir))
	}
	notAFolder := filepath.Join(dir, leave(t, dir, "file", 1, 0))
	if _, err := rundir.Create(notAFolder, 4096); err == nil {
		t.Error("a file was taken for the folder")
	}
}

func TestAFileIsLiveUntilItIsReleased(t *testing.T) {
	file, path := create(t, t.TempDir(), 4096)
	for range 2 { // Asking does not change the answer.
		if live, err := rundir.Live(path); !live || err != nil {
			t.Errorf("before Release: %t, %v", live, err)
		}
	}
	must(t, file.Release())
	if live, err := rundir.Live(path); live || err != nil {
		t.Errorf("after Release: %t, %v", live, err)
	}
}

func TestLiveDoesNotCreateAMissingFile(t *testing.T) {
	dir := t.TempDir()
	_, err := rundir.Live(filepath.Join(dir, "gone"))
	if !errors.Is(err, fs.ErrNotExist) || len(names(t, dir)) != 0 {
		t.Errorf("got %v, and the files %q", err, names(t, dir))
	}
}

func TestPruneRemovesTheOldestUntilTheRestFit(t *testing.T) {
	dir := t.TempDir()
	// The order of the names is not that of the ages.
	newest := leave(t, dir, ourName("run", 2), 100, 1)
	middle := leave(t, dir, ourName("run", 1), 100, 2)
	oldest := leave(t, dir, ourName("run", 3), 10, 3)
	checkPrune(t, dir, 210, newest, middle, oldest)
	checkPrune(t, dir, 209, newest, middle)

	leave(t, dir, oldest, 10, 3)
	checkPrune(t, dir, 199, newest) // The oldest would fit, but outlives no newer file.
}

func TestPruneSparesTheNewestOfEachKind(t *testing.T) {
	dir := t.TempDir()
	run := leave(t, dir, ourName("run", 1), 100, 1)
	leave(t, dir, ourName("run", 2), 100, 2)
	hang := leave(t, dir, ourName("hang", 3), 100, 3)
	leave(t, dir, ourName("hang", 4), 100, 4)
	checkPrune(t, dir, 0, run, hang)
}

func TestPruneNeitherRemovesNorCountsALiveFile(t *testing.T) {
	dir := t.TempDir()
	file, path := create(t, dir, 4096)
	newer := leave(t, dir, ourName("run", 1), 100, 1)
	older := leave(t, dir, ourName("run", 2), 100, 2)
	checkPrune(t, dir, 200, filepath.Base(path), newer, older)

	must(t, file.Release())
	checkPrune(t, dir, 200, filepath.Base(path))
}

func TestPruneTouchesOnlyFilesThatARecorderHasFilled(t *testing.T) {
	dir := t.TempDir()
	folder := ourName("run", 4)
	must(t, os.Mkdir(filepath.Join(dir, folder), 0o700))
	checkPrune(t, dir, 0,
		folder,
		leave(t, dir, ourName("run", 1), 100, 1),
		leave(t, dir, ourName("run", 2), 0, 2), // Its process may be about to lock it.
		leave(t, dir, ourName("run", 3)+".bak", 100, 3),
		leave(t, dir, "my-"+ourName("run", 3), 100, 3),
		leave(t, dir, "run-of-mine.spanmark", 100, 3))
}

func TestPruningAMissingFolderDoesNothing(t *testing.T) {
	parent := t.TempDir()
	must(t, rundir.Prune(filepath.Join(parent, "missing"), 0))
	if got := names(t, parent); len(got) != 0 {
		t.Errorf("it made %q", got)
	}
}
