package geckofile

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/otlp/attrconv"
)

// AppendLiteral appends a value as text that people can read and that keeps its
// type:
//
//	null  true  12  12.0  NaN  "text"  0xcafe  [1, 2]  {"key": 1}
func AppendLiteral(dst []byte, v spantree.Value) []byte {
	switch v.Type() {
	case pcommon.ValueTypeStr:
		return appendQuoted(dst, v.Str())
	case pcommon.ValueTypeBool:
		return strconv.AppendBool(dst, v.Bool())
	case pcommon.ValueTypeInt:
		return strconv.AppendInt(dst, v.Int(), 10)
	case pcommon.ValueTypeDouble:
		text := strconv.FormatFloat(v.Double(), 'g', -1, 64)
		if !strings.ContainsAny(text, ".eIN") {
			text += ".0"
		}
		return append(dst, text...)
	case pcommon.ValueTypeBytes:
		return hex.AppendEncode(append(dst, "0x"...), v.Bytes())
	case pcommon.ValueTypeMap:
		return AppendMapLiteral(dst, v.Map())
	case pcommon.ValueTypeSlice:
		dst, separator := append(dst, '['), ""
		for item := range v.Items() {
			dst, separator = AppendLiteral(append(dst, separator...), item), ", "
		}
		return append(dst, ']')
	default:
		return append(dst, "null"...)
	}
}

// AppendMapLiteral appends attributes as the literal of a map.
func AppendMapLiteral(dst []byte, attrs spantree.Attributes) []byte {
	dst, separator := append(dst, '{'), ""
	for k, v := range attrs.All() {
		dst = append(appendQuoted(append(dst, separator...), k), ": "...)
		dst, separator = AppendLiteral(dst, v), ", "
	}
	return append(dst, '}')
}

func appendQuoted(dst []byte, s string) []byte {
	return strconv.AppendQuote(dst, strings.ToValidUTF8(s, "\uFFFD"))
}

// ParseLiteral stores a literal's value in dst, which is empty. It calls
// checkDepth before each level of nesting and countItem before each element of a
// list or a map, and stops at an error of either.
func ParseLiteral(dst pcommon.Value, text string, checkDepth func(int) error, countItem func() error) error {
	p := parser{rest: text, checkDepth: checkDepth, countItem: countItem}
	if err := p.value(dst, 0); err != nil {
		return err
	}
	if p.rest != "" {
		return p.unexpected()
	}
	return nil
}

type parser struct {
	rest       string
	checkDepth func(int) error
	countItem  func() error
}

func (p *parser) unexpected() error { return fmt.Errorf("not a value: %.20q", p.rest) }

func (p *parser) skip(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

func (p *parser) value(dst pcommon.Value, depth int) error {
	switch {
	case p.skip("["):
		items := dst.SetEmptySlice()
		return p.list("]", depth+1, func() error { return p.value(items.AppendEmpty(), depth+1) })
	case p.skip("{"):
		return p.entries(dst.SetEmptyMap(), depth+1)
	case strings.HasPrefix(p.rest, `"`):
		s, err := p.quoted()
		dst.SetStr(s)
		return err
	}
	end := strings.IndexAny(p.rest, ",]}")
	if end < 0 {
		end = len(p.rest)
	}
	if !parseWord(dst, p.rest[:end]) {
		return p.unexpected()
	}
	p.rest = p.rest[end:]
	return nil
}

func (p *parser) list(closer string, depth int, item func() error) error {
	if err := p.checkDepth(depth); err != nil {
		return err
	}
	for first := true; !p.skip(closer); first = false {
		if !first && !p.skip(", ") {
			return p.unexpected()
		}
		if err := p.countItem(); err != nil {
			return err
		}
		if err := item(); err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) entries(dst pcommon.Map, depth int) error {
	var keys []string
	values := pcommon.NewSlice()
	err := p.list("}", depth, func() error {
		key, err := p.quoted()
		if err != nil || !p.skip(": ") {
			return p.unexpected()
		}
		keys = append(keys, key)
		return p.value(values.AppendEmpty(), depth)
	})
	if err != nil {
		return err
	}
	attrconv.PutKeys(dst, keys)
	i := 0
	for _, v := range dst.All() {
		values.At(i).MoveTo(v)
		i++
	}
	return nil
}

func (p *parser) quoted() (string, error) {
	quoted, err := strconv.QuotedPrefix(p.rest)
	if err != nil {
		return "", p.unexpected()
	}
	p.rest = p.rest[len(quoted):]
	return strconv.Unquote(quoted)
}

func parseWord(dst pcommon.Value, word string) bool {
	if digits, ok := strings.CutPrefix(word, "0x"); ok {
		data, err := hex.DecodeString(digits)
		dst.SetEmptyBytes().FromRaw(data)
		return err == nil
	}
	if word == "true" || word == "false" {
		dst.SetBool(word == "true")
	} else if n, err := strconv.ParseInt(word, 10, 64); err == nil {
		dst.SetInt(n)
	} else if f, err := strconv.ParseFloat(word, 64); err == nil {
		dst.SetDouble(f)
	} else {
		return word == "null"
	}
	return true
}
