package jfr

import (
	"bytes"
	"errors"
	"fmt"
	"testing"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/testkit/formattest"
)

func TestListsAreHeldToTheLimitOnItems(t *testing.T) {
	for name, with := range map[string]func(n int) []byte{
		"the arrays of an event": func(n int) []byte {
			r := declare("app.Batch event startTime:long a:[]byte b:[]byte")
			half := append(num(int64(n/2)), make([]byte, n/2)...)
			return r.chunk(0, r.event("app.Batch", num(0), half, half), r.event("app.Batch", num(0), half, half))
		},
		"the frames of a stack": func(n int) []byte {
			r := declare("app.Call event startTime:long stackTrace:*jdk.types.StackTrace")
			stack := r.constant("jdk.types.StackTrace", 1, num(0, int64(n)), make([]byte, 2*n))
			return r.chunk(0, stack, r.event("app.Call", num(0, 1)))
		},
		"the metadata": func(n int) []byte {
			types := []string{"app.Tick event startTime:long"}
			for i := range n / 6 {
				types = append(types, fmt.Sprint("app.Type", i))
			}
			r := declare(types...)
			return r.chunk(0, r.event("app.Tick", num(0)))
		},
	} {
		opt := format.DefaultOptions()
		opt.MaxItems = 1000
		var sink formattest.Sink
		if err := Read(bytes.NewReader(with(700)), opt, &sink); err != nil || len(sink.Markers) == 0 {
			t.Errorf("%s, under the limit: %d markers, %v", name, len(sink.Markers), err)
		}
		err := Read(bytes.NewReader(with(1400)), opt, &sink)
		if limit, ok := errors.AsType[*format.LimitError](err); !ok || limit.Setting != format.SettingMaxItems {
			t.Errorf("%s, over the limit: %v", name, err)
		}
	}
}
