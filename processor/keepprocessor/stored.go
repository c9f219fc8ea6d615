package keepprocessor

import (
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"

	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// This file has the format of a folder's files, but for the ring's records, which are in record.go.
//
// The ring's file has the blocks of a recording. Its one definition is a list of the format's
// name alone. A parcel's file is a list of that name, the tenant, the request and the
// receipts' records, followed by the CRC-32 of the list.
const (
	storedVersion = 1
	formatPrefix  = "spanmark keep "
)

var formatName = formatPrefix + strconv.Itoa(storedVersion)

var (
	errDamaged      = errors.New("the file is damaged")
	errLaterVersion = errors.New("a later release has stored the file; upgrade, or remove it")
)

// parseStored returns the items after the format's name, which must be so many at least.
func parseStored(list []byte, least int) ([]string, error) {
	items := parseList(list)
	if len(items) == 0 {
		return nil, errDamaged
	}
	digits, isOurs := strings.CutPrefix(items[0], formatPrefix)
	version, _ := strconv.Atoi(digits) // Anything but a number gives zero.
	switch {
	case isOurs && version > storedVersion:
		return nil, fmt.Errorf("its format has version %d: %w", version, errLaterVersion)
	case items[0] != formatName || len(items) <= least:
		return nil, errDamaged
	}
	return items[1:], nil
}

// checkFormat returns an error for a stored ring that this release cannot read.
func checkFormat(run *ring.Run) error {
	if len(run.Definitions) == 0 {
		return errDamaged
	}
	_, err := parseStored(run.Definitions[0], 0)
	return err
}

func encodeParcel(p *parcel) []byte {
	data := appendList(nil, formatName, p.tenant)
	data = appendList(data, p.request)
	for _, r := range p.receipts {
		data = appendList(data, r.appendRecord(nil))
	}
	return le.AppendUint32(data, crc32.ChecksumIEEE(data))
}

func parseParcel(data []byte) (*parcel, error) {
	end := max(len(data)-crc32.Size, 0)
	items, err := parseStored(data[:end], 3)
	if err != nil {
		return nil, err
	}
	if le.Uint32(data[end:]) != crc32.ChecksumIEEE(data[:end]) {
		return nil, errDamaged
	}
	p := &parcel{tenant: items[0], request: []byte(items[1])}
	for _, record := range items[2:] {
		r, ok := parseReceipt([]byte(record))
		if !ok {
			return nil, errDamaged
		}
		p.receipts = append(p.receipts, r)
	}
	return p, nil
}
