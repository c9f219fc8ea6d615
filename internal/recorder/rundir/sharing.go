package rundir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// sharedFolder has the bits of a folder that is shared with its group on purpose, as by
// Kubernetes' fsGroup. The group's rights alone do not show that: every emptyDir has them.
// With the setgid bit, what is made in the folder belongs to the folder's group.
const sharedFolder = fs.ModeSetgid | 0o070

// The modes of a recording. The group writes to a shared one to note what it has sent.
const (
	privateFile fs.FileMode = 0o600
	sharedFile  fs.FileMode = 0o660
)

func isShared(dir string) bool {
	info, err := os.Stat(dir)
	return err == nil && info.Mode()&sharedFolder == sharedFolder
}

// fileMode returns the mode of a new recording in dir. The umask is not to narrow it.
func fileMode(dir string) fs.FileMode {
	if isShared(dir) {
		return sharedFile
	}
	return privateFile
}

// makeFolder creates dir and the folders above it, where they are missing. A new folder is
// shared if the one above it is, and otherwise only its owner's.
func makeFolder(dir string) error {
	var missing []string // The deepest comes first.
	for path := filepath.Clean(dir); isMissing(path) && path != filepath.Dir(path); path = filepath.Dir(path) {
		missing = append(missing, path)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if len(missing) == 0 {
		return nil
	}
	parent := filepath.Dir(missing[len(missing)-1])
	if !isShared(parent) {
		return nil
	}
	return shareFolders(parent, missing)
}

func isMissing(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// shareFolders shares folders below parent with its group. Others can write to parent, so
// no link is followed out of it.
func shareFolders(parent string, folders []string) error {
	root, err := os.OpenRoot(parent)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }() // It was only read.
	for _, folder := range folders {
		name, err := filepath.Rel(parent, folder)
		if err != nil {
			return err
		}
		opened, err := root.Open(name)
		if err != nil {
			return err
		}
		_ = opened.Chmod(0o700 | sharedFolder) // Some file systems have no permissions.
		_ = opened.Close()                     // It was only read.
	}
	return nil
}
