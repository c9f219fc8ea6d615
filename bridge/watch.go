package bridge

import (
	"context"
	"time"
)

func (r *Recorder) watch() {
	if r.file != nil {
		r.watcher.Go(func() { r.buffer.Beat(r.stop) })
	}
	r.watchForHangs()
	r.watchToKeep()
}

func (r *Recorder) every(period time.Duration, do func()) {
	r.watcher.Go(func() {
		ticker := time.NewTicker(period)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				do()
			case <-r.stop:
				return
			}
		}
	})
}

func (r *Recorder) stopWatching(ctx context.Context) error {
	close(r.stop)
	err := r.chores.close(ctx)
	if err == nil {
		r.watcher.Wait()
	}
	return err
}
