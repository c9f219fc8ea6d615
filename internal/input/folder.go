package input

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spanmark/spanmark/internal/format/recording"
)

// An Entry is one input to read.
type Entry struct {
	Name string
	// Size is in bytes, or -1 if it is not known.
	Size int64
	// InFolder says that the user named only a folder above it.
	InFolder bool
}

// Expand replaces each folder among names by the files in it and below it, in
// order of name. Hidden files and folders are left out. It fails for a file
// that is missing, so that a slip is found before any work is done.
func Expand(names []string) ([]Entry, error) {
	var entries []Entry
	for _, name := range names {
		info, err := os.Stat(name)
		switch {
		case name == "-" || IsURL(name):
			entries = append(entries, Entry{Name: name, Size: -1})
		case name == "":
			return nil, errors.New("the name of an input is empty")
		case err != nil:
			return nil, fmt.Errorf("%s: %w", name, errors.Unwrap(err))
		case info.IsDir():
			before := len(entries)
			if entries, err = appendFolder(entries, name); err != nil {
				return nil, err
			}
			if len(entries) == before {
				return nil, fmt.Errorf("%s: the folder holds no files", name)
			}
		case info.Mode().IsRegular():
			entries = append(entries, Entry{Name: name, Size: info.Size()})
		default:
			entries = append(entries, Entry{Name: name, Size: -1})
		}
	}
	latestFirst(entries)
	return entries, nil
}

// latestFirst gathers the recordings of each process where the first of them is.
func latestFirst(entries []Entry) {
	if len(entries) < 2 {
		return
	}
	type order struct {
		place int
		last  int64
	}
	first, orders := map[uint64]int{}, map[string]order{}
	for i, entry := range entries {
		if _, again := orders[entry.Name]; again {
			continue
		}
		o := order{place: i}
		if run, last, ok := recording.Identify(headOf(entry)); ok {
			if _, met := first[run]; !met {
				first[run] = i
			}
			o = order{first[run], last}
		}
		orders[entry.Name] = o
	}
	slices.SortStableFunc(entries, func(a, b Entry) int {
		x, y := orders[a.Name], orders[b.Name]
		return cmp.Or(cmp.Compare(x.place, y.place), cmp.Compare(y.last, x.last))
	})
}

// headOf reads only a regular file, and leaves errors to the reading proper.
func headOf(entry Entry) []byte {
	if entry.Size <= 0 {
		return nil
	}
	f, err := os.Open(entry.Name)
	if err != nil {
		return nil
	}
	defer func() { _ = f.Close() }()
	head, _ := io.ReadAll(io.LimitReader(f, recording.HeadSize))
	return head
}

func appendFolder(entries []Entry, folder string) ([]Entry, error) {
	// The separator makes the walk enter a folder that is a symbolic link.
	root := filepath.Clean(folder) + string(filepath.Separator)
	err := filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil || path == root:
			return err
		case strings.HasPrefix(d.Name(), ".") && d.IsDir():
			return fs.SkipDir
		case strings.HasPrefix(d.Name(), "."):
			return nil
		}
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			entries = append(entries, Entry{Name: path, Size: info.Size(), InFolder: true})
		}
		return nil
	})
	return entries, err
}
