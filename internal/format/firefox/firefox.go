// Package firefox reads Firefox profiles, both the raw (Gecko) format that the
// browser writes and the processed format that the Firefox Profiler saves.
//
// A thread's markers come before the tables that they refer to, and requests,
// messages and flows span processes. So reading has three steps:
//
//  1. One pass over the JSON keeps markers and stack tables in a compact form
//     that is the same for both formats, and skips the samples.
//  2. Each thread's rows become events on one clock, and the events that belong
//     together are related: requests, collections, IPC messages and flows.
//  3. The events go to the sink as markers.
//
// Pairing, nesting, naming and dropping are left to package mapper and its
// rules for this source.
package firefox

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/jsonstream"
)

// A dialect is one of the two formats, with the versions of it that are known.
type dialect struct {
	name           string
	oldest, newest int
}

var (
	rawDialect       = dialect{"Gecko", 27, 36}
	processedDialect = dialect{"processed", 47, 75}
)

// slabsMagic opens the Firefox Profiler's binary container, JSLB.
const slabsMagic = "\xdc\xdfJSLB"

// Detect reports whether head is the beginning of a Firefox profile.
func Detect(head []byte) bool {
	if bytes.HasPrefix(head, []byte(slabsMagic)) {
		return true
	}
	if startsWithLogLine(head) {
		return false
	}
	// A raw profile's list of libraries comes first, and can fill all of head.
	d := jsonstream.NewDocument(bytes.NewReader(head), format.DefaultOptions().Limits)
	for key := range d.Object() {
		switch string(key) {
		case "libs", "threads", "counters", "pausedRanges":
			return d.Kind() == jsontext.KindBeginArray
		case "meta":
			for key := range d.Object() {
				switch string(key) {
				case "preprocessedProfileVersion", "markerSchema", "categories", "stackwalk":
					return true
				}
				d.Skip()
			}
		default:
			d.Skip()
		}
	}
	return false
}

// startsWithLogLine reports whether the first line is a whole value that is no profile,
// and more follows. A logger's JSON can have a member of any name.
func startsWithLogLine(head []byte) bool {
	line, rest, _ := bytes.Cut(bytes.TrimSpace(head), []byte("\n"))
	if len(rest) == 0 || !jsontext.Value(line).IsValid() {
		return false
	}
	return !jsonstream.HasKey(line, "meta") || !jsonstream.HasKey(line, "threads")
}

// Read yields the markers of a profile. Of one that is damaged or cut short, it
// yields the threads that lie before the damage.
func Read(r io.Reader, opt format.Options, sink format.Sink) error {
	p := parser{json: jsonstream.NewDocument(r, opt.Limits), limits: opt.Limits, payloadStore: newPayloadStore()}
	p.json.WarnTo(sink)
	p.profile()
	if p.json.Failed() {
		if err := p.salvage(sink); err != nil {
			return err
		}
	} else if p.root.dialect == nil {
		return errors.New("not a Firefox profile: it has no meta.version")
	}
	if d, v := p.root.dialect, p.root.version; v > d.newest {
		const tooNew = "%s profile version %d is newer than %d, the newest known; it is read as if it were that"
		sink.Warn(format.Note(fmt.Sprintf(tooNew, d.name, v, d.newest)))
	}

	t := newTimeline(&p, opt, sink)
	if len(t.tracks) == 0 {
		sink.Warn(format.Note("it has no markers, and samples are not read"))
	}
	t.relateRequests()
	t.relateMessages()
	t.relateFlows()
	t.relateCollections()
	return t.emit(sink)
}

// salvage warns of broken JSON that stopped the parser. It returns an error if
// nothing before the break is of use, or if something else stopped the parser.
func (p *parser) salvage(sink format.Sink) error {
	err := p.json.Err()
	syntax, broken := errors.AsType[*jsontext.SyntacticError](err)
	if !broken {
		return err
	}
	if bytes.HasPrefix(p.json.Unread(), []byte(slabsMagic)) {
		return errors.New("this Firefox profile is in the binary JSLB container; " +
			"load it in the Firefox Profiler and save it with the Download button, which writes JSON")
	}
	cause := "the profile is not valid JSON: " + syntax.Err.Error()
	if errors.Is(syntax.Err, io.ErrUnexpectedEOF) {
		cause = "the profile is cut short"
	}
	if lost := p.essentialLoss(); lost != "" {
		return fmt.Errorf("byte %d: %s, and no marker can be read: %s", syntax.ByteOffset, cause, lost)
	}
	sink.Warn(format.Damaged(syntax.ByteOffset, cause+"; only the threads that are whole before this are read"))
	return nil
}

// essentialLoss says what a profile that breaks off lacks, if nothing can be read without it.
func (p *parser) essentialLoss() string {
	switch {
	case p.root.dialect == nil:
		return "the profile's version comes later"
	case len(p.threads) == 0:
		return "no thread is whole, and the names of a thread's markers come after their data"
	case !slices.ContainsFunc(p.threads, func(t *thread) bool { return t.tables().strings != nil }):
		return "the table of strings that names them comes later"
	}
	return ""
}

func (d *dialect) check(version int) error {
	if version >= d.oldest {
		return nil
	}
	return fmt.Errorf("%s profile version %d is older than %d, the oldest that can be read; "+
		"load it in the Firefox Profiler and download it again", d.name, version, d.oldest)
}
