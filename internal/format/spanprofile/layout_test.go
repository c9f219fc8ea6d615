package spanprofile_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/geckofile"
	"github.com/spanmark/spanmark/internal/format/spanprofile"
	"github.com/spanmark/spanmark/internal/testkit/formattest"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

func stored(t *testing.T, name string) []byte {
	t.Helper()
	zipped, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	r, err := gzip.NewReader(bytes.NewReader(zipped))
	if err != nil {
		t.Fatal(err)
	}
	text, err := io.ReadAll(r)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// Each layout has a profile that its first release wrote, beside the traces that
// went into it. They stand for users' files: never write them anew.
func TestStoredProfilesOfEveryLayoutReadWhole(t *testing.T) {
	for layout := 1; layout <= geckofile.Layout; layout++ {
		profile := stored(t, fmt.Sprintf("layout%d.json.gz", layout))
		source := stored(t, fmt.Sprintf("layout%d.otlp.json.gz", layout))
		want, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces(source)
		if err != nil || want.SpanCount() == 0 {
			t.Fatalf("layout %d: no traces to compare with: %v", layout, err)
		}
		checkReadsAs(t, profile, want)
		checkReadsAs(t, resave(t, profile), want)
	}
}

// The first release wrote this from the traces of layout 2. They have typed fields
// under the keys that layout 2 took for itself.
func TestFieldsOfLayout1KeepTheirKeys(t *testing.T) {
	want, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces(stored(t, "layout2.otlp.json.gz"))
	if err != nil {
		t.Fatal(err)
	}
	checkReadsAs(t, stored(t, "layout1-keys.json.gz"), want)
}

func TestAnUnknownLayoutIsRefusedByName(t *testing.T) {
	profile := string(write(t, tracegen.Trace(tracegen.Chain(1)...)))
	current := fmt.Sprintf(`"spanmarkLayout":%d,`, geckofile.Layout)
	for layout, want := range map[string]string{
		`"spanmarkLayout":99,`:                   "version 99, and this release reads up to",
		`"spanmarkLayout":99,"startTime":[1,2],`: "upgrade spanmark",
		``:                                       "no meta.spanmarkLayout",
	} {
		var sink formattest.Sink
		edited := strings.Replace(profile, current, layout, 1)
		err := spanprofile.Read(strings.NewReader(edited), format.DefaultOptions(), &sink)
		if !strings.Contains(fmt.Sprint(err), want) || len(sink.Batches)+len(sink.Warnings) > 0 {
			t.Errorf("%s: got %v, %d batches and the warnings %v", layout, err, len(sink.Batches), sink.Warnings)
		}
	}
}
