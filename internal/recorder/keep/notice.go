package keep

import (
	"bufio"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/trace"
)

// This file has the protocol between keep_server and its followers, which docs/keeping.md specifies.
const (
	// Path is where a server has its notices.
	Path = "/v1/notices"
	// CursorParameter is the query parameter that gives back the last [Page.Cursor].
	CursorParameter = "cursor"
	// WaitParameter is the query parameter that says whether a server may hold a poll.
	WaitParameter = "wait"
	// NoWait is the value of [WaitParameter] that asks for an answer at once.
	NoWait = "0"
	// MaxWait is how long a server may hold a poll while it has no notice.
	MaxWait = 25 * time.Second
	// MaxNotices bounds a page.
	MaxNotices = 8192

	cursorHeader = "Spanmark-Cursor"
	missedHeader = "Spanmark-Missed"
	maxCursor    = 256
	maxLine      = 256
)

// A Notice says that some process has kept a trace.
type Notice struct {
	TraceID trace.TraceID
	// Reason is NotKept if it is one that this release does not know.
	Reason Reason
	// Time is the earliest start among the trace's spans that were seen, in Unix nanoseconds.
	Time int64
}

// A Page is the answer to a poll.
type Page struct {
	Notices []Notice
	// Cursor means something only to the server. With it, a poll gets the notices after these.
	Cursor string
	// Missed counts the notices after the poll's cursor that the server no longer had.
	Missed uint32
}

// Write sends the page as the answer to a poll.
func (p *Page) Write(w http.ResponseWriter) error {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set(cursorHeader, p.Cursor)
	if p.Missed > 0 {
		w.Header().Set(missedHeader, strconv.FormatUint(uint64(p.Missed), 10))
	}
	// A client may be slow to read, so the body is not held whole meanwhile.
	const linesAtOnce = 64
	var text []byte
	for part := range slices.Chunk(p.Notices, linesAtOnce) {
		text = text[:0]
		for _, n := range part {
			text = n.appendLine(text)
		}
		if _, err := w.Write(text); err != nil {
			return err
		}
	}
	return nil
}

// appendLine runs for each notice and follower, and so does without package fmt.
func (n *Notice) appendLine(text []byte) []byte {
	text = append(hex.AppendEncode(text, n.TraceID[:]), ' ')
	text = append(strconv.AppendInt(text, n.Time, 10), ' ')
	return append(append(text, n.Reason.String()...), '\n')
}

// readPage reads no more than a page can hold, whatever the server sends.
func readPage(answer *http.Response) (Page, error) {
	if answer.StatusCode != http.StatusOK {
		return Page{}, fmt.Errorf("the answer is %d %s", answer.StatusCode, http.StatusText(answer.StatusCode))
	}
	page := Page{Cursor: answer.Header.Get(cursorHeader)}
	if page.Cursor == "" || len(page.Cursor) > maxCursor {
		return Page{}, errors.New("the answer is not that of a keep_server, which is usually on port 4319")
	}
	missed, _ := strconv.ParseUint(answer.Header.Get(missedHeader), 10, 32) // Without the header it is zero.
	page.Missed = uint32(missed)

	lines := bufio.NewReaderSize(answer.Body, maxLine)
	for {
		line, err := lines.ReadSlice('\n')
		if errors.Is(err, io.EOF) && len(line) == 0 {
			return page, nil
		}
		if len(page.Notices) == MaxNotices {
			return Page{}, fmt.Errorf("the answer has over %d notices", MaxNotices)
		}
		if err != nil {
			return Page{}, fmt.Errorf("line %d of the answer is cut or too long: %w", len(page.Notices)+1, err)
		}
		notice, ok := parseNotice(string(line))
		if !ok {
			return Page{}, fmt.Errorf("line %d of the answer is no notice", len(page.Notices)+1)
		}
		page.Notices = append(page.Notices, notice)
	}
}

// parseNotice ignores the words after the reason, which a later server may add.
func parseNotice(line string) (n Notice, ok bool) {
	words := strings.Fields(line)
	if len(words) < 2 {
		return n, false
	}
	var idErr, timeErr error
	n.TraceID, idErr = trace.TraceIDFromHex(words[0])
	n.Time, timeErr = strconv.ParseInt(words[1], 10, 64)
	if len(words) > 2 {
		n.Reason = ReasonNamed(words[2])
	}
	return n, idErr == nil && timeErr == nil
}
