package firefox

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/geckofile"
	"github.com/spanmark/spanmark/internal/format/jsonstream"
)

// errOwnProfile refuses a profile that is for package spanprofile, which knows
// one only by its start. Read as Firefox's, it would lose its ids and parents.
var errOwnProfile = errors.New("spanmark wrote this profile, but its keys have since been reordered; " +
	"put meta first again, as with jq '{meta} + .'")

// A parser keeps what markers need of a profile.
type parser struct {
	json   *jsonstream.Decoder
	limits format.Limits
	payloadStore

	root         *document
	subprocesses int
	// threads are those whose markers were read to their end.
	threads []*thread
	schemas []schema
	// private holds the ids of private browsing windows.
	private map[float64]bool
	// stackOpening is the text of the last raw stack, up to its index.
	stackOpening []byte
	// inMarkers says that the table being read has only numbers, payloads and nulls.
	inMarkers bool
	// cells and rowEnds are room for the rows of a raw table.
	cells   column
	rowEnds []int
	// compositeValues counts those in the arrays and objects of all payloads.
	compositeValues int
}

// A document is a processed profile, or one process of a raw profile.
type document struct {
	// ordinal counts the documents that began before this one.
	ordinal int
	dialect *dialect
	version int
	// startTime is the origin of the document's times, in Unix milliseconds.
	startTime  float64
	product    string
	categories []string
	shared     tables
}

// tables hold strings and stacks. With the format's version, more of them have
// moved from each thread to the document.
type tables struct {
	strings                        []string
	stacks, frames, funcs, sources table
}

type thread struct {
	doc                      *document
	name, tid                string
	pid                      string
	processName, processType string
	site                     string
	private                  bool
	markers                  table
	own                      tables
	// offset is the byte at which the thread begins.
	offset int64
}

func (p *parser) profile() {
	p.root, p.private = &document{}, map[float64]bool{}
	p.document(p.root)
	slices.SortStableFunc(p.threads, func(a, b *thread) int { return a.doc.ordinal - b.doc.ordinal })
	if p.json.Finish() {
		p.json.Stop(errors.New("more JSON follows the Firefox profile; give each profile a file of its own"))
	}
}

func (p *parser) document(doc *document) {
	for key := range p.json.Object() {
		switch string(key) {
		case "meta":
			p.meta(doc)
		case "pages":
			p.pages()
		case "shared":
			for key := range p.json.Object() {
				p.tableOf(&doc.shared, key)
			}
		case "threads":
			for range p.json.Records() {
				p.thread(doc)
			}
		case "processes":
			for range p.json.Records() {
				p.subprocesses++
				p.document(&document{ordinal: p.subprocesses})
			}
		default:
			p.json.Skip()
		}
	}
}

func (p *parser) meta(doc *document) {
	var raw, processed jsontext.Value
	for key := range p.json.Object() {
		switch string(key) {
		case "version":
			raw = p.json.Raw().Clone()
		case "preprocessedProfileVersion":
			processed = p.json.Raw().Clone()
		case "startTime":
			doc.startTime = p.number()
		case "importedFrom":
			if p.text() == geckofile.Origin {
				p.json.Stop(errOwnProfile)
			}
		case "product":
			doc.product = p.text()
		case "categories":
			for range p.json.Array() {
				doc.categories = append(doc.categories, p.category())
			}
		case "markerSchema":
			for range p.json.Array() {
				p.schemas = append(p.schemas, p.schema())
			}
		default:
			p.json.Skip()
		}
	}
	switch {
	case p.json.Failed():
	case len(processed) > 0 && processed.Kind() != jsontext.KindNull:
		p.setVersion(doc, &processedDialect, "preprocessedProfileVersion", processed)
	case len(raw) > 0 && raw.Kind() != jsontext.KindNull:
		p.setVersion(doc, &rawDialect, "version", raw)
	}
}

// setVersion takes the member of meta that gives a document's version.
func (p *parser) setVersion(doc *document, d *dialect, key string, value jsontext.Value) {
	const misfit = "meta.%s is %.40s, want a whole number without quotes"
	version, ok := index(jsonstream.ParseNumber(value), math.MaxInt32)
	if ok {
		doc.dialect, doc.version = d, version
	}
	switch {
	case ok && doc == p.root:
		p.json.Stop(d.check(version))
	case doc == p.root:
		p.json.Stop(fmt.Errorf(misfit, key, value))
	case !ok:
		p.json.Damagef(misfit, key, value)
	}
}

func (p *parser) category() (name string) {
	for key := range p.json.Object() {
		if string(key) == "name" {
			name = p.text()
		} else {
			p.json.Skip()
		}
	}
	return name
}

func (p *parser) pages() {
	for range p.json.Array() {
		var window float64
		var private bool
		for key := range p.json.Object() {
			switch string(key) {
			case "innerWindowID":
				window = p.number()
			case "isPrivateBrowsing":
				private = p.flag()
			default:
				p.json.Skip()
			}
		}
		if private && window > 0 {
			p.private[window] = true
		}
	}
}

func (p *parser) thread(doc *document) {
	if p.json.Kind() != jsontext.KindBeginObject {
		p.misfit(p.json.Raw())
		return
	}
	t := &thread{doc: doc, offset: p.json.Offset()}
	for key := range p.json.Object() {
		switch string(key) {
		case "name":
			t.name = p.text()
		case "tid":
			t.tid = p.text()
		case "pid":
			t.pid = p.text()
		case "processName":
			t.processName = p.text()
		case "processType":
			t.processType = p.text()
		case "eTLD+1":
			t.site = p.text()
		case "isPrivateBrowsing":
			t.private = p.flag()
		case "markers":
			p.inMarkers = true
			t.markers = p.table("name", "startTime", "endTime", "phase", "category", "data")
			p.inMarkers = false
		case "samples":
			p.skipTable()
		default:
			p.tableOf(&t.own, key)
		}
	}
	if !p.json.Failed() || p.canDoWithoutTheRest(t) {
		p.threads = append(p.threads, t)
	}
}

// canDoWithoutTheRest reports whether a thread that breaks off is of use. What is
// missing may have said that it is private, which only a site's thread can be.
func (p *parser) canDoWithoutTheRest(t *thread) bool {
	hasIDs := t.tid != "" && t.pid != ""
	mayBePrivate := t.site != "" || len(p.private) > 0
	return t.markers != nil && hasIDs && !mayBePrivate && t.tables().strings != nil
}

// tableOf reads a member of a thread or of "shared", if it is one of the tables.
func (p *parser) tableOf(t *tables, key []byte) {
	switch string(key) {
	case "stringTable", "stringArray":
		list := p.texts()
		if !p.json.Failed() {
			t.strings = list
		}
	case "stackTable":
		t.stacks = p.table("frame", "prefix", "prefixOffset")
	case "frameTable":
		t.frames = p.table("location", "func", "line")
	case "funcTable":
		t.funcs = p.table("name", "fileName", "source", "lineNumber", "flags")
	case "sources":
		t.sources = p.table("filename")
	default:
		p.json.Skip()
	}
}

// tables returns the tables that the thread's markers refer to.
func (t *thread) tables() tables {
	all, shared := t.own, t.doc.shared
	if all.strings == nil {
		all.strings = shared.strings
	}
	if all.stacks == nil {
		all.stacks, all.frames, all.funcs = shared.stacks, shared.frames, shared.funcs
	}
	if all.frames == nil || all.funcs == nil && all.frames["location"] == nil {
		all.stacks = nil // The file broke off among these tables.
	}
	all.sources = shared.sources
	return all
}
