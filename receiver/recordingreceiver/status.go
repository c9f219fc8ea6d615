package recordingreceiver

import (
	"errors"
	"fmt"
	"io/fs"

	"go.opentelemetry.io/collector/component/componentstatus"
	"go.uber.org/zap"

	"github.com/spanmark/spanmark/internal/collector/relay"
)

// noteUnreadable logs each folder once.
func (r *recordingReceiver) noteUnreadable(unreadable map[string]error) {
	for dir, err := range unreadable {
		if r.unreadable[dir] == nil {
			r.log.Warn("Cannot list a folder; will keep trying", zap.Error(err))
		}
	}
	r.unreadable = unreadable
}

// noteRefusal logs and reports why the pipeline does not take a file's spans, if that is news.
func (r *recordingReceiver) noteRefusal(f *file, err error) {
	err = relay.WithoutSecrets(err)
	if f.refusal != nil && f.refusal.Error() == err.Error() {
		return
	}
	f.refusal = err
	r.log.Warn("The pipeline refused spans; will try again", zap.String("path", f.path), zap.Error(err))
	r.reportStatus()
}

// reportStatus tells the Collector of a change in what keeps spans from being sent.
func (r *recordingReceiver) reportStatus() {
	fault := r.firstFault()
	if fault == r.reported {
		return
	}
	r.reported = fault
	event := componentstatus.NewEvent(componentstatus.StatusOK)
	if fault != "" {
		event = componentstatus.NewRecoverableErrorEvent(errors.New(fault))
	}
	componentstatus.ReportStatus(r.host, event)
}

// firstFault describes the fault that sorts first, so that the status is steady. It returns
// "" if there is none. A folder that does not exist yet is no fault.
func (r *recordingReceiver) firstFault() (first string) {
	note := func(fault string) {
		if first == "" || fault < first {
			first = fault
		}
	}
	if r.storeFault != nil {
		note(fmt.Sprintf("cannot use the storage: %v", r.storeFault))
	}
	for _, err := range r.unreadable {
		if !errors.Is(err, fs.ErrNotExist) {
			note(fmt.Sprintf("cannot list a folder: %v", err))
		}
	}
	for _, f := range r.files {
		switch {
		case f.info.Size() == 0: // It was emptied, and gets no turn that would clear a fault.
		case f.readFault != nil:
			note(fmt.Sprintf("cannot read a file: %v", f.readFault))
		case f.refusal != nil:
			note(fmt.Sprintf("the pipeline refuses spans of %s: %v", f.path, f.refusal))
		}
	}
	return first
}
