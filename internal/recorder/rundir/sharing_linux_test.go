package rundir_test

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/spanmark/spanmark/internal/recorder/rundir"
)

func TestOnlyAFolderThatIsSharedOnPurposeGivesItsGroupTheFiles(t *testing.T) {
	const setgid = fs.ModeSetgid
	for name, c := range map[string]struct{ volume, folder, file fs.FileMode }{
		"an emptyDir with fsGroup":     {setgid | 0o777, setgid | 0o770, 0o660},
		"a folder of a group":          {setgid | 0o770, setgid | 0o770, 0o660},
		"an emptyDir":                  {0o777, 0o700, 0o600},
		"a folder made with umask 002": {0o775, 0o700, 0o600},
		"a group that cannot write":    {setgid | 0o755, setgid | 0o700, 0o600},
	} {
		t.Run(name, func(t *testing.T) {
			for _, umask := range []int{0, 0o022, 0o077} {
				volume := t.TempDir()
				must(t, os.Chmod(volume, c.volume))
				before := syscall.Umask(umask)
				t.Cleanup(func() { syscall.Umask(before) })

				for _, dir := range []string{volume, filepath.Join(volume, "shop", "spanmark") + "/"} {
					run, _ := create(t, dir, 4096)
					checkMode(t, run.Path, c.file)
					snapshot, err := rundir.WriteSnapshot(dir, func(io.Writer) error { return nil })
					must(t, err)
					checkMode(t, snapshot, c.file)
				}
				checkMode(t, volume, c.volume)
				checkMode(t, filepath.Join(volume, "shop"), c.folder)
				checkMode(t, filepath.Join(volume, "shop", "spanmark"), c.folder)
			}
		})
	}
}

func TestAPrivateFolderInASharedOneStaysPrivate(t *testing.T) {
	volume := t.TempDir()
	must(t, os.Chmod(volume, fs.ModeSetgid|0o770))
	private := filepath.Join(volume, "private")
	must(t, os.Mkdir(private, 0o700))
	run, _ := create(t, filepath.Join(private, "shop"), 4096)
	checkMode(t, run.Path, 0o600)
	checkMode(t, private, fs.ModeSetgid|0o700)
}

func checkMode(t *testing.T, path string, want fs.FileMode) {
	t.Helper()
	info, err := os.Stat(path)
	must(t, err)
	if got := info.Mode() &^ fs.ModeDir; got != want {
		t.Errorf("%s has the mode %v, want %v", path, got, want)
	}
}
