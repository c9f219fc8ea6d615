package mapper

import "slices"

// A pageLog has the latest entries that were put in a map, as memos of many entries each.
type pageLog struct {
	kind byte
	// limit is how many bytes of entries are enough. Older pages are removed.
	limit int

	// full are the pages that no longer change, oldest first, and fullSize is the sum of their sizes.
	full     []fullPage
	fullSize int

	// open has the entries of the page that grows. The first so many bytes have been handed out, under openKey.
	open      []byte
	handedOut int
	openKey   MemoKey
}

type fullPage struct {
	key  MemoKey
	size int
}

// fullPageSize is the size from which a page is no longer written again to add to it.
const fullPageSize = 4 << 10

func (l *pageLog) add(span spanRef) { l.open = appendRef(l.open, span) }

func (l *pageLog) addFull(key MemoKey, size int) {
	l.full = append(l.full, fullPage{key, size})
	l.fullSize += size
}

// appendMemos appends what has changed since the last call.
func (l *pageLog) appendMemos(memos []Memo, newKey func() MemoKey) []Memo {
	if len(l.open) == l.handedOut {
		return memos
	}
	if l.handedOut == 0 {
		l.openKey = newKey()
	}
	memos = append(memos, Memo{l.openKey, slices.Concat([]byte{l.kind}, l.open)})
	l.handedOut = len(l.open)
	if len(l.open) >= fullPageSize {
		l.addFull(l.openKey, len(l.open))
		l.open, l.handedOut = nil, 0
	}
	for len(l.full) > 0 && l.fullSize-l.full[0].size >= l.limit {
		memos = append(memos, Memo{Key: l.full[0].key})
		l.fullSize -= l.full[0].size
		l.full = l.full[1:]
	}
	return memos
}
