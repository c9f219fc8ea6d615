package input

import (
	"archive/tar"
	"bytes"
	"strings"
	"testing"

	"github.com/spanmark/spanmark/internal/recorder/ring"
)

func TestATarArchiveIsNamed(t *testing.T) {
	var archive bytes.Buffer
	if err := tar.NewWriter(&archive).WriteHeader(&tar.Header{Name: "traces.jsonl"}); err != nil {
		t.Fatal(err)
	}
	if _, err := detect(archive.Bytes()); err == nil || !strings.Contains(err.Error(), "tar archive") {
		t.Errorf("got %v", err)
	}
}

func TestARecordingWhoseBytesAddUpToATarChecksumIsARecording(t *testing.T) {
	head := make([]byte, 1024)
	copy(head, ring.Magic)
	for i := len(ring.Magic); i < 100; i++ {
		for b := range 256 {
			head[i] = byte(b)
			if f, err := detect(head); err != nil || f.Name != Recording {
				t.Fatalf("with byte %d at %d: got %q, %v", b, i, f.Name, err)
			}
		}
		head[i] = 0x80
	}
}
