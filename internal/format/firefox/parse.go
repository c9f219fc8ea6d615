package firefox

import (
	"errors"
	"io"
	"math"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/spanmark/spanmark/internal/format/geckofile"
)

// errOwnProfile refuses a profile that is for package spanprofile, which knows
// one only by its start. Read as Firefox's, it would lose its ids and parents.
var errOwnProfile = errors.New("spanmark wrote this profile, but its keys have since been reordered; " +
	"put meta first again, as with jq '{meta} + .'")

// A parser keeps what markers need of a profile.
type parser struct {
	decoder
	payloadStore

	root         *document
	subprocesses int
	// threads are those whose markers were read to their end.
	threads []*thread
	schemas []schema
	// private holds the ids of private browsing windows.
	private map[float64]bool
	// refusal says why the profile must not be read at all.
	refusal error
	// stackOpening is the text of the last raw stack, up to its index.
	stackOpening []byte
	// cells and rowEnds are room for the rows of a raw table.
	cells   column
	rowEnds []int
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
	if p.err != nil {
		return
	}
	if _, err := p.json.ReadToken(); err == nil {
		p.refusal = errors.New("more JSON follows the Firefox profile; give each profile a file of its own")
	} else if !errors.Is(err, io.EOF) {
		p.err = err
	}
}

func (p *parser) document(doc *document) {
	for key := range p.members() {
		switch string(key) {
		case "meta":
			p.meta(doc)
		case "pages":
			p.pages()
		case "shared":
			for key := range p.members() {
				p.tableOf(&doc.shared, key)
			}
		case "threads":
			for range p.elements() {
				p.thread(doc)
			}
		case "processes":
			for range p.elements() {
				p.subprocesses++
				p.document(&document{ordinal: p.subprocesses})
			}
		default:
			p.skip()
		}
	}
}

func (p *parser) meta(doc *document) {
	raw, processed := math.NaN(), math.NaN()
	for key := range p.members() {
		switch string(key) {
		case "version":
			raw = p.number()
		case "preprocessedProfileVersion":
			processed = p.number()
		case "startTime":
			doc.startTime = p.number()
		case "importedFrom":
			if p.text() == geckofile.Origin {
				p.refusal, p.err = errOwnProfile, errOwnProfile
			}
		case "product":
			doc.product = p.text()
		case "categories":
			for range p.elements() {
				doc.categories = append(doc.categories, p.category())
			}
		case "markerSchema":
			for range p.elements() {
				p.schemas = append(p.schemas, p.schema())
			}
		default:
			p.skip()
		}
	}
	if p.err != nil {
		return
	}
	if v, ok := index(processed, math.MaxInt32); ok {
		doc.dialect, doc.version = &processedDialect, v
	} else if v, ok := index(raw, math.MaxInt32); ok {
		doc.dialect, doc.version = &rawDialect, v
	}
	if doc == p.root && doc.dialect != nil {
		p.refusal = doc.dialect.check(doc.version)
		p.err = p.refusal
	}
}

func (p *parser) category() (name string) {
	for key := range p.members() {
		if string(key) == "name" {
			name = p.text()
		} else {
			p.skip()
		}
	}
	return name
}

func (p *parser) pages() {
	for range p.elements() {
		var window float64
		var private bool
		for key := range p.members() {
			switch string(key) {
			case "innerWindowID":
				window = p.number()
			case "isPrivateBrowsing":
				private = p.flag()
			default:
				p.skip()
			}
		}
		if private && window > 0 {
			p.private[window] = true
		}
	}
}

func (p *parser) thread(doc *document) {
	if p.peek() != jsontext.KindBeginObject {
		p.skip()
		return
	}
	t := &thread{doc: doc, offset: p.json.InputOffset()}
	for key := range p.members() {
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
			t.markers = p.table("name", "startTime", "endTime", "phase", "category", "data")
		case "samples":
			p.skipLarge()
		default:
			p.tableOf(&t.own, key)
		}
	}
	if p.err == nil || p.canDoWithoutTheRest(t) {
		p.threads = append(p.threads, t)
	}
}

// canDoWithoutTheRest reports whether a thread that breaks off is of use. What is
// missing may have said that it is private, which only a site's thread can be.
func (p *parser) canDoWithoutTheRest(t *thread) bool {
	return t.markers != nil && t.tid != "" && t.pid != "" && t.site == "" && len(p.private) == 0 && t.tables().strings != nil
}

// tableOf reads a member of a thread or of "shared", if it is one of the tables.
func (p *parser) tableOf(t *tables, key []byte) {
	switch string(key) {
	case "stringTable", "stringArray":
		if list := p.texts(); p.err == nil {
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
		p.skip()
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
