package xray

import (
	"bytes"
	"compress/gzip"
	"io"
	"testing"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/testkit/testenv"
	"github.com/spanmark/spanmark/internal/testkit/xraytest"
)

func capture(t *testing.T, name string) []byte {
	t.Helper()
	return testenv.ReadShared(t, "xray/"+name)
}

func records(t *testing.T, name string) io.Reader {
	t.Helper()
	r, err := gzip.NewReader(bytes.NewReader(capture(t, name+".records.yaml.gz")))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestCapturesMatchLLVM(t *testing.T) {
	for _, tc := range []struct {
		log, symbols string
		account      bool
	}{
		{"basic", "clang14.elf", true},
		{"fdr", "clang14.elf", true},
		{"fdr", "clang14.map.yaml", true},
		{"fdr-gap", "clang14.elf", true},
		{"fdr-threads-unordered", "clang14.elf", false},
		{"fdr-wrapped", "clang14.map.yaml", false},
		{"fdr-typed", "", false},
	} {
		t.Run(tc.log+" "+tc.symbols, func(t *testing.T) {
			opt := format.DefaultOptions()
			if tc.symbols != "" {
				opt.Symbols = testenv.Shared(t, "xray/"+tc.symbols)
			}
			got := readWith(t, capture(t, tc.log+".xray"), opt)
			for _, w := range got.Warnings {
				if w.Damage || tc.symbols != "" {
					t.Errorf("warning: %v", w)
				}
			}
			xraytest.CheckRecords(t, records(t, tc.log), got.Markers)
			if tc.account {
				xraytest.CheckAccount(t, bytes.NewReader(capture(t, tc.log+".account.csv")), got.Markers)
			}
		})
	}
}
