// Package output writes batches of spans as a file of one of the formats that
// the command offers.
package output

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/exporter/gecko"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/termtext"
)

// The names of the formats.
const (
	Gecko     = "gecko"
	OTLPJSON  = "otlp-json"
	OTLPProto = "otlp-proto"
)

// Formats lists the formats.
var Formats = []string{Gecko, OTLPJSON, OTLPProto}

// A Source hands batches to yield, and stops at its first error. The bytes of a
// batch are valid during the call.
type Source func(yield func(otlpdata.Batch) error) error

// A Kind is a format and its compression.
type Kind struct {
	Format string
	// Compression is ".gz", ".zst" or empty.
	Compression string
}

// Choose returns the kind for a file name. A format that is empty is told from
// the name too.
func Choose(name, format string) (Kind, error) {
	k := Kind{Format: format}
	name = strings.ToLower(filepath.Base(name))
	if ext := filepath.Ext(name); ext == ".gz" || ext == ".zst" {
		k.Compression, name = ext, strings.TrimSuffix(name, ext)
	}
	ext := filepath.Ext(name)
	switch {
	case format != "":
	case ext == ".jsonl" || ext == ".ndjson" || ext == ".json" && strings.Contains("."+name, ".otlp."):
		k.Format = OTLPJSON
	case slices.Contains([]string{".binpb", ".pb", ".proto", ".protobuf", ".otlp"}, ext):
		k.Format = OTLPProto
	case isProfileName(ext):
		k.Format = Gecko
	default:
		advice := "end the name in .json.gz for a profile, in .jsonl or .binpb for OTLP, or choose a format with --to"
		if reportFormats[ext] == HTML {
			advice += "; for a page, use spanmark report -o"
		}
		return k, fmt.Errorf("cannot write a %s file; %s", ext, advice)
	}
	switch {
	case !slices.Contains(Formats, k.Format):
		return k, fmt.Errorf("the format %q is unknown; want one of %s", format, strings.Join(Formats, ", "))
	case k.Format == Gecko && k.Compression == ".zst":
		return k, errors.New("the Firefox Profiler does not read zstd; end the name in .json.gz")
	case k.Format == Gecko && ext != ".json":
		k.Compression = ".gz"
	}
	return k, nil
}

// isProfileName reports whether an extension suits a profile, or names no type of file at all.
func isProfileName(ext string) bool {
	return !namesType(ext) || slices.Contains([]string{".json", ".profile", ".gecko", ".out", ".tmp"}, ext)
}

// namesType reports whether an extension in lower case names a type of file. The end of a
// date or a version does not.
func namesType(ext string) bool { return len(ext) > 1 && 'a' <= ext[1] && ext[1] <= 'z' }

// Binary reports whether the output would garble a terminal.
func (k Kind) Binary() bool { return k.Format == OTLPProto || k.Compression != "" }

// Write writes the spans of src to w. The options apply to a profile.
func (k Kind) Write(w io.Writer, src Source, opts ...gecko.Option) error {
	if k.Format == Gecko {
		if k.Compression == "" {
			opts = append(opts, gecko.WithoutCompression())
		}
		return writeProfile(w, src, opts)
	}
	var packer io.WriteCloser
	switch k.Compression {
	case "":
		return k.writeOTLP(w, src)
	case ".gz":
		packer = gzip.NewWriter(w)
	default:
		var err error
		if packer, err = zstd.NewWriter(w, zstd.WithEncoderConcurrency(1)); err != nil {
			return err
		}
	}
	if err := k.writeOTLP(packer, src); err != nil {
		return err
	}
	return packer.Close()
}

func writeProfile(w io.Writer, src Source, opts []gecko.Option) error {
	profile, err := Collect(src, opts...)
	if err != nil {
		return err
	}
	_, err = profile.WriteTo(w)
	return err
}

// Collect returns a builder of profiles that holds the spans of src.
func Collect(src Source, opts ...gecko.Option) (*gecko.Builder, error) {
	profile := gecko.NewBuilder(opts...)
	err := src(otlpdata.Decoding(func(td ptrace.Traces) error {
		profile.Add(td)
		return nil
	}))
	return profile, err
}

// lineBytes bounds the protobuf size of the request on one line of JSON. As
// JSON it then fits the 1 MiB that the Collector's file receivers take.
const lineBytes = 192 << 10

func (k Kind) writeOTLP(w io.Writer, src Source) error {
	if k.Format == OTLPProto {
		// A request is only a repeated field, so several in a row read as one.
		return src(func(b otlpdata.Batch) error {
			request, err := b.Request()
			if err == nil {
				_, err = w.Write(request)
			}
			return err
		})
	}
	return Requests(src, lineBytes)(otlpdata.Decoding(func(td ptrace.Traces) error {
		b, err := new(ptrace.JSONMarshaler).MarshalTraces(td)
		if err == nil {
			_, err = w.Write(append(termtext.EscapeJSON(b), '\n'))
		}
		return err
	}))
}
