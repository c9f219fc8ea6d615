// Package atomicfile writes a file so that it appears whole or not at all.
package atomicfile

import (
	"bufio"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Pattern matches the names of the hidden files that [Write] fills.
const Pattern = ".spanmark-*.tmp"

// Write calls write, and puts what it wrote at path if it returns nil.
// Otherwise path is left as it was. Meanwhile the bytes are in a hidden file
// beside it.
//
// A new file gets perm, less the umask; one that is replaced keeps its
// permissions. A symbolic link is followed. A device or a pipe cannot be
// replaced, and is written in place.
func Write(path string, perm fs.FileMode, write func(io.Writer) error) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	old, err := os.Stat(path)
	replacing := err == nil
	if replacing && !old.Mode().IsRegular() {
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(fill(f, write), f.Close())
	}
	if replacing {
		return WriteWithMode(path, old.Mode().Perm(), write)
	}
	return writeAndRename(path, perm, func(f *os.File) error { return fill(f, write) })
}

// WriteWithMode is [Write] for a regular file that gets just perm, whatever the umask.
func WriteWithMode(path string, perm fs.FileMode, write func(io.Writer) error) error {
	return writeAndRename(path, perm, func(f *os.File) error {
		_ = f.Chmod(perm) // Undoes the umask, on file systems that have permissions.
		return fill(f, write)
	})
}

func writeAndRename(path string, perm fs.FileMode, write func(*os.File) error) error {
	temp := filepath.Join(filepath.Dir(path), strings.Replace(Pattern, "*", rand.Text(), 1))
	f, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return blame(err, temp, path)
	}
	defer func() { _, _ = f.Close(), os.Remove(temp) }() // Both fail harmlessly after the rename.
	if err := write(f); err != nil {
		return blame(err, temp, path)
	}
	if err := errors.Join(f.Sync(), f.Close()); err != nil {
		return blame(err, temp, path)
	}
	return os.Rename(temp, path)
}

// RemoveAbandoned deletes the hidden files in dir that were last written to
// before the given time. Only a process that is killed leaves one.
func RemoveAbandoned(dir string, before time.Time) error {
	names, err := fs.Glob(os.DirFS(dir), Pattern)
	for _, name := range names {
		path := filepath.Join(dir, name)
		if info, gone := os.Lstat(path); gone == nil && info.Mode().IsRegular() && info.ModTime().Before(before) {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}

func fill(f *os.File, write func(io.Writer) error) error {
	w := bufio.NewWriterSize(f, 256<<10)
	if err := write(w); err != nil {
		return err
	}
	return w.Flush()
}

// blame makes an error about the hidden file name the one that was asked for.
func blame(err error, temp, path string) error {
	if pe, ok := errors.AsType[*fs.PathError](err); ok && pe.Path == temp {
		pe.Path = path
	}
	return err
}
