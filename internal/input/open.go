package input

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/input/backend"
)

// headBytes is how much of an input tells its format.
const headBytes = 64 << 10

// A File is an open input. Reading it gives its bytes, unpacked and within the
// limits, and text as UTF-8.
type File struct {
	// Name is what messages call it.
	Name        string
	Format      Format
	Compression []string
	// Options are those for the format's reader.
	Options format.Options

	ctx     context.Context
	content *bufio.Reader
	closers []func()

	read int64
	// fault is why the reading ended, unless at the end or at damage.
	fault error
	// damage is where the compression broke off, or says that a server's answer is not whole.
	damage *format.Warning
	// found is set if the input is a search of Jaeger's that has a limit.
	found *foundTraces
}

// Open opens a file, "-" or an http(s) URL, and tells its format.
func Open(ctx context.Context, name string, opt Options) (*File, error) {
	f := &File{Name: displayName(name), Options: opt.Options, ctx: ctx}
	f.Options.Name = name
	if err := f.open(name, opt); err != nil {
		f.Close()
		return nil, f.blame(err)
	}
	return f, nil
}

func (f *File) open(name string, opt Options) error {
	var (
		raw io.ReadCloser
		err error
	)
	switch {
	case name == "-" && opt.Stdin != nil:
		raw = interruptible(opt.Stdin)
	case IsURL(name):
		f.Options.Name = f.Name
		raw, err = f.fetch(name, opt.Header)
	default:
		raw, err = f.openFile(name)
	}
	if err != nil {
		return err
	}
	closeRaw := func() { _ = raw.Close() } // It was only read.
	stop := context.AfterFunc(f.ctx, closeRaw)
	f.closers = append(f.closers, closeRaw, func() { stop() })

	packed, err := format.Trial(&source{f: f, r: raw, progress: opt.Progress}, f.tryZstd)
	if err != nil {
		return err
	}
	unpacked, err := f.unpack(packed)
	if err != nil {
		return err
	}
	f.content = bufio.NewReaderSize(transform.NewReader(unpacked, unicode.BOMOverride(transform.Nop)), headBytes)
	head, _ := f.content.Peek(headBytes) // An error is in f.fault.
	if f.fault != nil {
		return f.fault
	}
	if backend.DetectSearch(head) {
		return f.openSearch(name, opt)
	}
	head = bytes.Clone(head) // The search for records reads on, which overwrites it.
	err = f.chooseFormat(head, opt.From)
	if f.fault != nil {
		return f.fault
	}
	if err != nil && f.damage != nil {
		return errors.New(f.damage.String())
	}
	if err != nil && !opt.Header.IsEmpty() {
		// The error quotes the head, in which a server may have repeated the header.
		_, hidden := detect([]byte(opt.Header.Hide(string(head))))
		return cmp.Or(hidden, ErrUnknownFormat)
	}
	return err
}

func (f *File) openFile(name string) (io.ReadCloser, error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	if info.Mode().IsRegular() {
		f.Options.ModTime = info.ModTime()
	}
	if err := f.Options.CheckSize(info.Size(), info.Size()); err != nil {
		return nil, err
	}
	return os.Open(name)
}

func (f *File) Read(p []byte) (int, error) {
	n, err := f.content.Read(p)
	f.read += int64(n)
	return n, err
}

// Bytes returns all that is left to read, and leaves it to be read again.
func (f *File) Bytes() ([]byte, error) {
	b, err := io.ReadAll(f.content)
	f.content = bufio.NewReader(bytes.NewReader(b))
	return b, f.blame(err)
}

// Close releases the input.
func (f *File) Close() {
	for _, release := range slices.Backward(f.closers) {
		release()
	}
}

// blame puts the input's name before err.
func (f *File) blame(err error) error {
	if err == nil {
		return nil
	}
	if f.ctx.Err() != nil {
		return f.ctx.Err()
	}
	if pe, ok := errors.AsType[*fs.PathError](err); ok && pe.Path == f.Name {
		err = pe.Err
	}
	return fmt.Errorf("%s: %w", f.Name, err)
}

// IsURL reports whether an input's name is an http or https URL.
func IsURL(name string) bool {
	return strings.HasPrefix(name, "http://") || strings.HasPrefix(name, "https://")
}

func displayName(name string) string {
	if name == "-" {
		return "standard input"
	}
	if u, err := url.Parse(name); err == nil && IsURL(name) {
		return u.Redacted()
	}
	return name
}

// interruptible returns a reader of r whose Close ends a read that is waiting.
func interruptible(r io.Reader) io.ReadCloser {
	pr, pw := io.Pipe()
	go func() {
		_, err := io.Copy(pw, r)
		pw.CloseWithError(err)
	}()
	return pr
}
