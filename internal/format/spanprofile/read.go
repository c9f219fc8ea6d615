// Package spanprofile reads the Gecko profiles that spanmark writes back as the
// traces that they were made from, also after the viewer has saved them again.
// Package geckofile describes what is read.
package spanprofile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/geckofile"
)

// Detect reports whether the input is a profile whose meta.importedFrom names spanmark.
func Detect(head []byte) bool {
	d := jsontext.NewDecoder(bytes.NewBuffer(head))
	for _, name := range []string{"meta", "importedFrom"} {
		if !enter(d, name) {
			return false
		}
	}
	origin, err := d.ReadToken()
	return err == nil && origin.String() == geckofile.Origin
}

// enter reads an object up to the value of the member with the given name.
func enter(d *jsontext.Decoder, name string) bool {
	if t, err := d.ReadToken(); err != nil || t.Kind() != '{' {
		return false
	}
	for d.PeekKind() == '"' {
		if t, err := d.ReadToken(); err == nil && t.String() == name {
			return true
		}
		if d.SkipValue() != nil {
			return false
		}
	}
	return false
}

// Read yields the spans of a profile, or of several that follow each other. Of
// one that is damaged or cut short, it yields those that are intact.
func Read(in io.Reader, opt format.Options, sink format.Sink) error {
	d := jsontext.NewDecoder(in, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	for {
		r := &reader{json: d, limits: opt.Limits, sink: sink}
		err := r.readProfile()
		if syntax := (*jsontext.SyntacticError)(nil); errors.As(err, &syntax) || errors.Is(err, errShape) {
			return r.salvage(err)
		}
		if err != nil {
			return err
		}
		if d.PeekKind() == 0 {
			if _, err := d.ReadToken(); errors.Is(err, io.EOF) {
				return nil
			}
		}
	}
}

var errShape = errors.New("not as spanmark writes a profile")

type reader struct {
	json   *jsontext.Decoder
	limits format.Limits
	sink   format.Sink

	meta  *meta // Nil until it is read.
	table markerTable
}

// salvage ends the reading at a fault in the JSON.
func (r *reader) salvage(fault error) error {
	if errors.Is(fault, io.ErrUnexpectedEOF) {
		fault = errors.New("the profile is cut short")
	}
	r.sink.Warn(format.Damaged(r.json.InputOffset(), fault.Error()))
	// The last span may have lost events.
	r.table.cut = true
	return r.flush(true)
}

func (r *reader) readProfile() error {
	return r.object(func(name string) error {
		switch name {
		case "meta":
			return r.readMeta()
		case "threads":
			if r.meta == nil {
				return fmt.Errorf("%w: its threads come before its meta", errShape)
			}
			return r.array(r.readThread)
		default:
			return r.skip()
		}
	})
}

func (r *reader) readMeta() error {
	text, err := r.record()
	if err != nil {
		return err
	}
	var m geckofile.Meta
	if err := json.Unmarshal(text, &m, jsontext.AllowInvalidUTF8(true)); err != nil {
		return fmt.Errorf("%w: %w", errShape, err)
	}
	if m.ImportedFrom != geckofile.Origin || m.StartTime < 0 || m.StartTime > math.MaxInt64/1_000_000 {
		return errShape
	}
	if m.Layout != geckofile.Layout {
		return fmt.Errorf("another version of spanmark wrote this profile: it has layout %d, and this one reads %d", m.Layout, geckofile.Layout)
	}
	r.meta, err = newMeta(&m, r.limits)
	return err
}

func (r *reader) readThread() error {
	return r.object(func(name string) error {
		if name != "markers" {
			return r.skip()
		}
		if err := r.object(r.readColumn); err != nil {
			return err
		}
		return r.flush(true)
	})
}

// record reads a value that is decoded as a whole.
func (r *reader) record() (jsontext.Value, error) {
	text, err := r.json.ReadValue()
	if err != nil {
		return nil, err
	}
	return text, r.limits.CheckRecord(int64(len(text)))
}

// skip passes over a value without holding it in memory.
func (r *reader) skip() error {
	for depth := r.json.StackDepth(); ; {
		if _, err := r.json.ReadToken(); err != nil {
			return err
		}
		now := r.json.StackDepth()
		if now <= depth {
			return nil
		}
		if err := r.limits.CheckDepth(now); err != nil {
			return err
		}
	}
}

func (r *reader) object(member func(name string) error) error {
	return r.enclosed('{', '}', func() error {
		name, err := r.json.ReadToken()
		if err != nil {
			return err
		}
		return member(name.String())
	})
}

func (r *reader) array(element func() error) error { return r.enclosed('[', ']', element) }

func (r *reader) enclosed(opener, closer jsontext.Kind, each func() error) error {
	t, err := r.json.ReadToken()
	if err != nil {
		return err
	}
	if t.Kind() != opener {
		return fmt.Errorf("%w: %q is not an object or array of its kind", errShape, r.json.StackPointer())
	}
	for r.json.PeekKind() != closer {
		if err := each(); err != nil {
			return err
		}
	}
	_, err = r.json.ReadToken()
	return err
}
