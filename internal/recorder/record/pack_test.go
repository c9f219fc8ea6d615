package record_test

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/spanmark/spanmark/internal/recorder/record"
)

func TestAPackGivesBackItsPayloads(t *testing.T) {
	var packer record.Packer
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		payloads := make([][]byte, random.IntN(record.MaxPacked+1))
		for i := range payloads {
			for range random.IntN(300) {
				payloads[i] = append(payloads[i], "\n\x00\x01\xff"[random.IntN(4)])
			}
		}
		pack, isPack := record.AsPack(packer.Pack(payloads))
		got, err := pack.Unpack()
		if !isPack || err != nil || !slices.EqualFunc(got, payloads, bytes.Equal) {
			t.Fatalf("seed %d: got %q, %v", seed, got, err)
		}
	}
}

func TestAMalformedPackIsRefused(t *testing.T) {
	for name, content := range map[string]string{
		"it lacks its payload":      "",
		"its payload is cut":        "\x05\x00\x00\x00abcd",
		"it is larger than it says": "\x04\x00\x00\x00abcde",
	} {
		pack := bytes.NewBuffer(append(binary.LittleEndian.AppendUint32([]byte{byte(record.KindPack), 1}, 8), 0))
		compressor := zlib.NewWriter(pack)
		_, _ = compressor.Write([]byte(content))
		_ = compressor.Close()
		if got, err := record.Pack(pack.Bytes()).Unpack(); err == nil {
			t.Errorf("%s, and gives %q", name, got)
		}
	}
}
