// Package jsonstream reads JSON a part at a time, for every reader of a JSON
// format. There are two ways to get a [Decoder]:
//
//   - A [Scanner] is for records, as trace files and logs hold them: one value or
//     many, pretty or one a line, perhaps with cut lines and other text among
//     them. It reports damage to a sink, and goes on after broken syntax.
//   - [NewDocument] is for a single value, such as a profile. Broken syntax ends
//     it, and the caller asks [Decoder.Err] what went wrong.
//
// A Decoder's reads have no error results. A value of the wrong kind is skipped
// with a warning that names its field, and reads as zero. After broken syntax
// [Decoder.Failed] is true, every read gives zero and every loop ends.
package jsonstream

import "bytes"

// HasKey reports whether one of the keys is the name of a member in head.
func HasKey(head []byte, keys ...string) bool {
	for _, key := range keys {
		for rest, found := head, true; found; {
			_, rest, found = bytes.Cut(rest, []byte(`"`+key+`"`))
			if bytes.HasPrefix(bytes.TrimLeft(rest, space), []byte(":")) {
				return true
			}
		}
	}
	return false
}
