package format

import (
	"cmp"
	"fmt"

	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// A limit on bytes does not bound memory: two bytes of protobuf, or three of JSON,
// decode to a link or a span of a hundred times that. So readers also count items,
// which are the elements of lists, before they build them.

// DefaultMaxItems is thousands of times what an SDK puts in one span, and takes
// about 100 MB decoded.
const DefaultMaxItems = 1_000_000

// rowsPerItem is how many more rows a profile's table may have than a record has items.
const rowsPerItem = 10

// ItemLimit returns [Limits.MaxItems], or its default.
func (l Limits) ItemLimit() int { return cmp.Or(l.MaxItems, DefaultMaxItems) }

// CheckItems returns a [LimitError] if one record may not have so many items.
func (l Limits) CheckItems(items int) error {
	return l.checkCount(items, "the number of attributes, events, links and other items in one record")
}

// CheckEmptyItems returns a [LimitError] if an input may not have so many items that
// are too short to say anything. Spread over many records, they pass [Limits.CheckItems].
func (l Limits) CheckEmptyItems(items int) error {
	return l.checkCount(items, "the number of empty spans, links and other items")
}

// CheckRows returns a [LimitError] if a table of a profile may not have so many rows.
func (l Limits) CheckRows(rows int) error {
	return l.checkCount((rows+rowsPerItem-1)/rowsPerItem, "a tenth of the number of rows in one table")
}

func (l Limits) checkCount(count int, what string) error {
	if count <= l.ItemLimit() {
		return nil
	}
	return &LimitError{What: what, Max: int64(l.ItemLimit()), Setting: SettingMaxItems}
}

// CheckEncoded returns a [LimitError] if the encoded OTLP that was counted is not to be decoded.
func (l Limits) CheckEncoded(counted wire.Items) error {
	return cmp.Or(l.CheckItems(counted.Most), l.CheckEmptyItems(counted.Empty))
}

// DecodedPerByte is about how much memory a byte of dense protobuf takes once decoded.
const DecodedPerByte = 16

// CheckCopies returns a [LimitError] if a reader may not build so many bytes from an
// input of a size. It is for what the input holds once and uses often, such as a resource.
func (l Limits) CheckCopies(what string, size, built int64) error {
	if built <= freeBytes || !l.Suspect(Expansion{Packed: size, Unpacked: built}) {
		return nil
	}
	return &LimitError{
		What:    fmt.Sprintf("the ratio of the copies of %s to the input's size", what),
		Max:     l.MaxExpansion,
		Setting: SettingMaxExpansion,
	}
}
