package logscan

import (
	"bytes"
	"regexp"
	"strings"
)

// MaxPrefix is how many bytes at the start of a line can tell who wrote it.
const MaxPrefix = 512

// syslogTab is what rsyslog writes for a tab.
const syslogTab = "#011"

// A label is the start of a line without what changes from one line of a writer
// to the next: white space is left out, and each time or counter is a '#'. So
// "shop-1  | 08:53:21.004 " has the label "shop-1|#".
type label struct {
	text []byte
	// ends has, for each byte of text, the index in the line after what it stands for.
	ends []int
}

func labelOf(prefix []byte) string {
	var l label
	l.set(prefix)
	return string(l.text)
}

func (l *label) set(line []byte) {
	line = line[:min(len(line), MaxPrefix)]
	l.text, l.ends = l.text[:0], l.ends[:0]
	for at := 0; at < len(line); {
		end := at + 1
		if isDigit(line[at]) {
			end = numberEnd(line, at)
		}
		switch {
		case isSpace(line[at]):
		case bytes.HasPrefix(line[at:], []byte(syslogTab)):
			end = at + len(syslogTab)
		case isDigit(line[at]) && !namesWriter(line[:at], line[at:end], line[end:]):
			l.text, l.ends = append(l.text, '#'), append(l.ends, end)
		default:
			for i := at; i < end; i++ {
				l.text, l.ends = append(l.text, line[i]), append(l.ends, i+1)
			}
		}
		at = end
	}
}

// shared returns how many bytes l and another label have in common at their start.
func (l *label) shared(other string) int {
	n := 0
	for n < len(l.text) && n < len(other) && l.text[n] == other[n] {
		n++
	}
	return n
}

// A lead is what a line's label has before its first quote or closing brace. Only
// those can follow a lone brace, so the lead tells quickly which lone braces the line
// has nothing to do with. A log can leave hundreds open.
type lead struct {
	text []byte
	// hashes has the [hashOf] of each start of text, by its length.
	hashes []uint32
	// endsAtJSON says that a quote or a closing brace follows.
	endsAtJSON bool
}

func (l *lead) set(label []byte) {
	end := bytes.IndexAny(label, `"}`)
	l.text, l.endsAtJSON = label, end >= 0
	if l.endsAtJSON {
		l.text = label[:end]
	}
	l.hashes = append(l.hashes[:0], 0)
	for i, c := range l.text {
		l.hashes = append(l.hashes, addToHash(l.hashes[i], c))
	}
}

// mayFit reports whether the line may have all of a label, or JSON after a start of it.
func (l *lead) mayFit(label string, hash uint32) bool {
	if len(label) < len(l.hashes) {
		return l.hashes[len(label)] == hash
	}
	return l.endsAtJSON && string(l.text) == label[:len(l.text)]
}

func hashOf(label string) (hash uint32) {
	for i := range len(label) {
		hash = addToHash(hash, label[i])
	}
	return hash
}

func addToHash(hash uint32, c byte) uint32 {
	const prime = 16777619
	return hash*prime + uint32(c)
}

// after returns the index in the line after the first n bytes of the label.
func (l *label) after(n int) int {
	if n == 0 {
		return 0
	}
	return l.ends[n-1]
}

// numberEnd returns the end of the number, date or time at line[at], with its unit.
func numberEnd(line []byte, at int) int {
	for {
		at += countDigits(line[at:])
		if at+1 >= len(line) || !isDigit(line[at+1]) || strings.IndexByte("-/:.,+T", line[at]) < 0 {
			break
		}
		at++
	}
	for _, unit := range []string{"Z", "ms", "s"} {
		rest, ok := bytes.CutPrefix(line[at:], []byte(unit))
		if ok && (len(rest) == 0 || !isWordByte(rest[0])) {
			return at + len(unit)
		}
	}
	return at
}

// fluentBitTag matches what follows the counter in "[12] tail.0: [[1700000000.5, {}], …".
var fluentBitTag = regexp.MustCompile(`^\] \S+: \[\[?\d+\.\d+, `)

// namesWriter reports whether a number in a prefix tells writers apart, as in
// "shop-2", "7d9f", "shop[81]", "0|shop" and "10.0.0.7". Any other counts time or lines.
func namesWriter(before, number, after []byte) bool {
	if bytes.Count(number, []byte(":")) >= 2 {
		return false
	}
	if string(before) == "[" && fluentBitTag.Match(after) {
		return false
	}
	stem := before
	if n := len(stem); n > 0 && strings.IndexByte("-_./", stem[n-1]) >= 0 {
		stem = stem[:n-1]
	}
	inName := len(stem) > 0 && isLetter(stem[len(stem)-1]) || len(after) > 0 && isLetter(after[0])
	const longestPID = 7
	isIndex := countDigits(number) == len(number) && len(number) <= longestPID
	inBrackets := bytes.HasSuffix(before, []byte("[")) && bytes.HasPrefix(after, []byte("]"))
	isAddress := bytes.Count(number, []byte(".")) == 3
	return inName || isAddress || isIndex && (inBrackets || bytes.HasPrefix(after, []byte("|")))
}

// cueOf returns a hash of the last word of the text before a brace. The records of a
// log mostly have the same, as "exporter" is in "INFO exporter - {".
func cueOf(prefix []byte) (hash uint32) {
	prefix = prefix[max(len(prefix)-MaxPrefix, 0):]
	end := len(prefix)
	for end > 0 && !isLetter(prefix[end-1]) {
		end--
	}
	for ; end > 0 && isLetter(prefix[end-1]); end-- {
		hash = addToHash(hash, prefix[end-1])
	}
	return hash
}

// cutIndent returns the rest of a line without its indentation, and how deep that was.
func cutIndent(rest []byte) (text []byte, indent int) {
	for ; len(rest) > 0; indent++ {
		switch {
		case isSpace(rest[0]):
			rest = rest[1:]
		case bytes.HasPrefix(rest, []byte(syslogTab)):
			rest = rest[len(syslogTab):]
		default:
			return rest, indent
		}
	}
	return nil, indent
}

const escape = 0x1b

// withoutColours returns a line without a terminal's control sequences. JSON
// cannot hold the byte that starts one, so no record loses anything.
func withoutColours(line []byte) []byte {
	if bytes.IndexByte(line, escape) < 0 {
		return line
	}
	plain := make([]byte, 0, len(line))
	for {
		before, after, found := bytes.Cut(line, []byte{escape, '['})
		plain = append(plain, before...)
		if !found {
			return plain
		}
		parameters := bytes.TrimLeft(after, "0123456789;:?")
		line = parameters[min(1, len(parameters)):]
	}
}

// dockerPiece is the size of the pieces in which Docker keeps a long line.
const dockerPiece = 16 << 10

var dockerTime = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{9}Z `)

// withoutInnerTimes undoes what "docker logs --timestamps" does to a long line:
// it puts the time before each piece, in the middle of whatever is there.
func withoutInnerTimes(line []byte) []byte {
	if len(line) <= dockerPiece {
		return line
	}
	first := dockerTime.FindIndex(line[:MaxPrefix])
	if first == nil || bytes.IndexByte(line[:first[0]], '{') >= 0 {
		return line
	}
	size := first[1] - first[0]
	joined, rest := bytes.Clone(line[:first[1]]), line[first[1]:]
	for len(rest) >= dockerPiece+size && dockerTime.Match(rest[dockerPiece:][:size]) {
		joined = append(joined, rest[:dockerPiece]...)
		rest = rest[dockerPiece+size:]
	}
	return append(joined, rest...)
}
