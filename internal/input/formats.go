package input

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/firefox"
	"github.com/spanmark/spanmark/internal/format/gotrace"
	"github.com/spanmark/spanmark/internal/format/jaeger"
	"github.com/spanmark/spanmark/internal/format/jfr"
	"github.com/spanmark/spanmark/internal/format/jsonstream"
	"github.com/spanmark/spanmark/internal/format/otlp"
	"github.com/spanmark/spanmark/internal/format/pyconsole"
	"github.com/spanmark/spanmark/internal/format/recording"
	"github.com/spanmark/spanmark/internal/format/spanprofile"
	"github.com/spanmark/spanmark/internal/format/stdouttrace"
	"github.com/spanmark/spanmark/internal/format/xray"
)

// A Format is a kind of input.
type Format struct {
	// Name identifies it to programs, and chooses its default rules.
	Name string
	// Title is its name in a sentence.
	Title string

	detect func(head []byte) bool
	read   func(io.Reader, format.Options, format.Sink) error
	// json is set if the format's records can lie among other output. Then read
	// is set for each input, by [File.findRecords].
	json *jsonstream.Format
	// lateMarkers says that a span's markers may come after it.
	lateMarkers bool
	// onlyMarkers says that every span comes from the mapper, which repeats
	// none and writes valid text, and that the reader names every service.
	onlyMarkers bool
}

// Recording is the name of spanmark's own format.
const Recording = "recording"

// formats are tried in order. The binary ones go first, since they can hold
// JSON in a string, and a profile's markers can have members of any name.
var formats = []Format{
	{Name: Recording, Title: "spanmark recording", detect: recording.Detect, read: recording.Read, lateMarkers: true},
	{Name: "jfr", Title: "JFR recording", detect: jfr.Detect, read: jfr.Read, onlyMarkers: true},
	{Name: "gotrace", Title: "Go execution trace", detect: gotrace.Detect, read: gotrace.Read, onlyMarkers: true},
	{Name: "otlp-framed", Title: "OTLP file of frames", detect: otlp.DetectFramed, read: otlp.ReadFramed},
	{Name: "xray", Title: "XRay log", detect: xray.Detect, read: xray.Read, onlyMarkers: true},
	{Name: "otlp-proto", Title: "OTLP protobuf request", detect: otlp.DetectProto, read: otlp.ReadProto},
	{
		Name: "spanmark-profile", Title: "profile that spanmark wrote",
		detect: spanprofile.Detect, read: spanprofile.Read,
	},
	{Name: "firefox", Title: "Firefox profile", detect: firefox.Detect, read: firefox.Read, onlyMarkers: true},
	{Name: "otlp-json", Title: "OTLP JSON file", detect: otlp.DetectJSON, json: &otlp.JSON},
	{Name: "stdouttrace", Title: "stdouttrace output", detect: stdouttrace.Detect, json: &stdouttrace.Format},
	{Name: "jaeger", Title: "Jaeger JSON file", detect: jaeger.Detect, json: &jaeger.Format},
	{Name: "python", Title: "output of Python's console exporter", detect: pyconsole.Detect, json: &pyconsole.Format},
}

// FormatNames returns the names of the formats.
func FormatNames() []string {
	var names []string
	for _, f := range formats {
		names = append(names, f.Name)
	}
	return names
}

// chooseFormat sets the format of a file that starts with head. If from is set, it names the format.
func (f *File) chooseFormat(head []byte, from string) error {
	guess, err := detect(head)
	if i := slices.IndexFunc(formats, func(f Format) bool { return f.Name == from }); i >= 0 {
		return f.assume(head, formats[i], guess, err)
	}
	if err == nil && guess.json == nil || err != nil && !mayBeLog(head) {
		f.Format = guess
		return err
	}
	return f.findRecords(head, guess, err, "")
}

// assume sets the format that the user has named. The guess and its error are those of [detect].
func (f *File) assume(head []byte, named, guess Format, guessErr error) error {
	switch {
	case errors.Is(guessErr, ErrEmpty):
		return guessErr
	case named.json != nil && guess.read != nil && guess.Name != "firefox":
		return fmt.Errorf("%w: --from says %s, but it starts as %s does", ErrNoSpans, named.Name, guess.Name)
	case named.json != nil:
		return f.findRecords(head, named, nil, named.Name)
	}
	f.Format = named
	return nil
}

const unpackIt = "unpack it, and name the folder"

func detect(head []byte) (Format, error) {
	// The readers of text would find the files in it, less their first lines.
	if isTar(head) {
		return Format{}, fmt.Errorf("%w: it is a tar archive; %s", ErrUnknownFormat, unpackIt)
	}
	for _, f := range formats {
		if f.detect(head) {
			return f, nil
		}
	}
	text := bytes.TrimSpace(head)
	switch string(text) {
	case "":
		if len(head) < headBytes {
			return Format{}, ErrEmpty
		}
	case "null", "{}", "[]":
		return Format{}, fmt.Errorf("%w: it holds only %s", ErrNoSpans, text)
	}
	if p := printoutOfFile(head); p != nil {
		return Format{}, unreadSpans{fmt.Sprintf("it has spans of %s; %s", p.what, p.advice)}
	}
	return Format{}, fmt.Errorf("%w: %s", ErrUnknownFormat, describe(head))
}

// unreadSpans is [ErrUnknownFormat] for an input that plainly has spans, so skipping it is damage.
type unreadSpans struct{ cause string }

func (e unreadSpans) Error() string { return ErrUnknownFormat.Error() + ": " + e.cause }

func (e unreadSpans) Unwrap() error { return ErrUnknownFormat }

// describe names what an input that cannot be read looks like.
func describe(head []byte) string {
	has := func(keys ...string) bool { return jsonstream.HasKey(head, keys...) }
	text := bytes.TrimSpace(head)
	switch mime := http.DetectContentType(head); {
	case has("traceEvents") || has("ph") && has("pid", "ts"):
		return "it holds Chrome trace events, which the Firefox Profiler opens by itself"
	case isPprof(head):
		return "it is a pprof profile, which go tool pprof opens"
	case bytes.HasPrefix(head, []byte("\x7fELF")):
		return "it is a program; give an XRay binary as --symbols"
	case mime == "application/zip":
		return "it is a zip archive; " + unpackIt
	case strings.HasPrefix(mime, "text/html"):
		return "it is a web page"
	case bytes.HasPrefix(text, []byte("{")) || bytes.HasPrefix(text, []byte("[")):
		return fmt.Sprintf("it is JSON of another shape, or cut short, and starts with %.40q", text)
	case strings.HasPrefix(mime, "text/plain") || mime == "application/octet-stream":
		return fmt.Sprintf("it is of an unknown kind, or cut short, and starts with %.24q", head)
	default:
		return "its type is " + mime
	}
}

// isTar asks for the magic besides a sound header. The oldest kind of archive has none,
// and other binary files pass for one by chance.
func isTar(head []byte) bool {
	const magicAt = 257
	_, err := tar.NewReader(bytes.NewReader(head)).Next()
	return err == nil && bytes.HasPrefix(head[magicAt:], []byte("ustar"))
}

// isPprof reports whether a Profile message opens head: writers begin with its
// time or with a ValueType, which is two indexes into the string table.
func isPprof(head []byte) bool {
	const timeNanos, withTime = 9 << 3, 10
	if len(head) > withTime && head[0] == timeNanos {
		head = head[withTime:]
	}
	const sampleType, periodType = 1<<3 | 2, 11<<3 | 2
	return len(head) > 6 && (head[0] == sampleType || head[0] == periodType) &&
		head[1] == 4 && head[2] == 1<<3 && head[4] == 2<<3
}
