package recordingreceiver

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
)

// A file is one that a scan has found.
type file struct {
	path string
	info fs.FileInfo
	// quietSince is when it was first seen as info has it.
	quietSince time.Time
	progress   progress
	// failed is the state in which it could not be read. This is not stored,
	// so that a restart with higher limits tries again.
	failed stamp
	// lastError keeps a fault that lasts from being logged again and again.
	lastError string
	retry     retry
	// readFault is the file system's error, and refusal the pipeline's, while they last.
	readFault, refusal error
}

// isUnsent says that the file is in a state that was not yet dealt with.
func (f *file) isUnsent() bool {
	now := stampOf(f.info)
	return now.Size > 0 && now != f.progress.Done && now != f.failed
}

// pending says that the file is to have a turn.
func (f *file) pending() bool {
	isPaused := stampOf(f.info) == f.retry.tried && time.Now().Before(f.retry.due)
	return f.isUnsent() && !isPaused
}

// scan brings r.files up to date, and returns the pending ones, oldest first.
func (r *recordingReceiver) scan(ctx context.Context) (pending []*file) {
	found := map[string]fs.FileInfo{}
	unreadable := map[string]error{}
	for _, dir := range r.directories {
		r.list(dir, found, unreadable)
	}
	r.noteUnreadable(unreadable)
	departed := r.forgetDeparted(ctx, found)
	for path, info := range found {
		f := r.files[path]
		if f == nil {
			f = &file{path: path, progress: r.progressOf(ctx, path, info, departed)}
			r.files[path] = f
		}
		if f.info == nil || stampOf(f.info) != stampOf(info) {
			f.quietSince = time.Now()
		}
		f.info = info
		if f.pending() {
			pending = append(pending, f)
		}
	}
	slices.SortFunc(pending, func(a, b *file) int {
		return cmp.Or(a.info.ModTime().Compare(b.info.ModTime()), strings.Compare(a.path, b.path))
	})
	return pending
}

// list adds the regular files in and below dir. It follows links to files,
// but not to folders, which could form a loop.
func (r *recordingReceiver) list(dir string, found map[string]fs.FileInfo, unreadable map[string]error) {
	entries, err := os.ReadDir(dir)
	if err != nil && (!errors.Is(err, fs.ErrNotExist) || slices.Contains(r.directories, dir)) {
		unreadable[dir] = err
	}
	for _, entry := range entries {
		if r.cfg.excludes(entry.Name()) {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		if entry.IsDir() {
			r.list(path, found, unreadable)
			continue
		}
		switch info, err := os.Stat(path); {
		case errors.Is(err, fs.ErrPermission): // The folder can be read, but not searched.
			unreadable[dir] = err
		case err == nil && info.Mode().IsRegular():
			found[path] = info
		}
	}
}

// forgetDeparted forgets and returns the files that were deleted, moved or
// replaced since the last scan. What is stored for a replaced one stays, as its
// successor may begin with the same spans.
func (r *recordingReceiver) forgetDeparted(ctx context.Context, found map[string]fs.FileInfo) (departed []*file) {
	for path, f := range r.files {
		info, there := found[path]
		if there && os.SameFile(info, f.info) || !there && !isGone(path) {
			continue
		}
		departed = append(departed, f)
		delete(r.files, path)
		if !there {
			r.noteStoreError(r.store.Delete(ctx, path))
		}
	}
	return departed
}

// progressOf finds the progress of a file that is new under its path. One that
// was renamed, as rotation does, keeps what it had. So does a recording that a later
// run has replaced by a shrunk copy.
func (r *recordingReceiver) progressOf(ctx context.Context, path string, info fs.FileInfo, departed []*file) progress {
	for _, old := range departed {
		if os.SameFile(old.info, info) {
			r.noteStoreError(r.store.save(ctx, path, old.progress))
			return old.progress
		}
	}
	for _, old := range departed {
		if old.path == path && isRecording(path) {
			return old.progress // It counts only if the file still begins with those spans.
		}
	}
	p, err := r.store.load(ctx, path)
	r.noteStoreError(err)
	return p
}

// noteStoreError takes the outcome of a use of the storage. The latest is in the status.
func (r *recordingReceiver) noteStoreError(err error) {
	r.storeFault = err
	if err != nil {
		r.log.Warn("Cannot use the storage; spans may be sent twice", zap.Error(err))
	}
}

// changed says that the file is no longer as the last scan saw it.
func (f *file) changed() bool {
	info, err := os.Stat(f.path)
	return err != nil || stampOf(info) != stampOf(f.info)
}
