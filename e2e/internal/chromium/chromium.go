// Package chromium runs a headless browser, and drives it by the DevTools protocol.
package chromium

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/spanmark/spanmark/e2e/internal/program"
)

// Command returns the command of a browser that can reach only loopback.
func Command(t *testing.T, more ...string) *exec.Cmd {
	// The browser's helpers may write here for a moment after it has exited.
	dir, err := os.MkdirTemp("", "chromium") //nolint:usetesting // See above.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { program.Eventually(t, func() error { return os.RemoveAll(dir) }) })
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--no-proxy-server",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--user-data-dir=" + dir,
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	return exec.Command(program.Find(t, "chromium"), append(args, more...)...)
}

// A Tab is the one tab of a browser that runs until the test ends.
type Tab struct {
	t        *testing.T
	commands *os.File
	replies  *bufio.Reader
	session  string
	lastID   int
	events   []message
}

// A message is a reply, which has an id, or an event.
type message struct {
	ID                    int
	Method                string
	Params, Result, Error json.RawMessage
}

// Params are those of a command.
type Params map[string]any

// NewTab starts a browser, and records the requests, logs and errors of its tab.
func NewTab(t *testing.T) *Tab {
	// Only a fault reaches this deadline, even on a busy machine.
	const patience = 3 * time.Minute
	browserIn, commands := pipe(t)
	replies, browserOut := pipe(t)
	cmd := Command(t, "--remote-debugging-pipe")
	cmd.ExtraFiles = []*os.File{browserIn, browserOut}
	browser := program.Start(t, cmd)
	t.Cleanup(func() { browser.Terminate() })
	if err := replies.SetReadDeadline(time.Now().Add(patience)); err != nil {
		t.Fatal(err)
	}

	tab := &Tab{t: t, commands: commands, replies: bufio.NewReader(replies)}
	var ids struct{ TargetID, SessionID string }
	tab.decode(tab.Call("Target.createTarget", Params{"url": "about:blank"}), &ids)
	tab.decode(tab.Call("Target.attachToTarget", Params{"targetId": ids.TargetID, "flatten": true}), &ids)
	tab.session = ids.SessionID
	for _, domain := range []string{"Page", "Network", "Log", "Runtime"} {
		tab.Call(domain+".enable", Params{})
	}
	return tab
}

func pipe(t *testing.T) (r, w *os.File) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = r.Close(), w.Close() })
	return r, w
}

// Call sends a command, and returns its result.
func (tab *Tab) Call(method string, params Params) json.RawMessage {
	tab.t.Helper()
	tab.lastID++
	command := Params{"id": tab.lastID, "method": method, "params": params}
	if tab.session != "" {
		command["sessionId"] = tab.session
	}
	encoded, err := json.Marshal(command)
	if err == nil {
		_, err = tab.commands.Write(append(encoded, 0))
	}
	if err != nil {
		tab.t.Fatal(err)
	}
	for {
		reply := tab.next()
		if reply.Error != nil {
			tab.t.Fatalf("%s: %s", method, reply.Error)
		}
		if reply.ID == tab.lastID {
			return reply.Result
		}
	}
}

// next reads a message, and keeps it if it is an event.
func (tab *Tab) next() (m message) {
	tab.t.Helper()
	encoded, err := tab.replies.ReadBytes(0)
	if err != nil {
		tab.t.Fatalf("reading from the browser: %v", err)
	}
	tab.decode(encoded[:len(encoded)-1], &m)
	if m.Method != "" {
		tab.events = append(tab.events, m)
	}
	return m
}

func (tab *Tab) decode(encoded []byte, into any) {
	tab.t.Helper()
	if err := json.Unmarshal(encoded, into); err != nil {
		tab.t.Fatalf("%v in %s", err, encoded)
	}
}

// Open goes to a URL, and waits until its page has loaded.
func (tab *Tab) Open(url string) {
	tab.t.Helper()
	tab.Call("Page.navigate", Params{"url": url})
	for !Eval[bool](tab, `location.href !== "about:blank" && document.readyState === "complete"`) {
		tab.next()
	}
}

// Events returns the parameters, as JSON, of the events so far that have one of the methods.
func (tab *Tab) Events(methods ...string) (params []string) {
	for _, event := range tab.events {
		if slices.Contains(methods, event.Method) {
			params = append(params, string(event.Params))
		}
	}
	return params
}

// Eval returns the value of an expression in the page, once any promise has settled.
func Eval[T any](tab *Tab, expression string) T {
	tab.t.Helper()
	var reply struct {
		Result           struct{ Value T }
		ExceptionDetails json.RawMessage
	}
	params := Params{"expression": expression, "returnByValue": true, "awaitPromise": true}
	tab.decode(tab.Call("Runtime.evaluate", params), &reply)
	if reply.ExceptionDetails != nil {
		tab.t.Fatalf("%s: %s", expression, reply.ExceptionDetails)
	}
	return reply.Result.Value
}

// Click scrolls to the element that an expression gives, and clicks it with the mouse.
func (tab *Tab) Click(element string) {
	tab.t.Helper()
	at := Eval[struct{ X, Y float64 }](tab, `(element => {
		element.scrollIntoView({block: "center"});
		const box = element.getClientRects()[0];
		return {x: box.x + box.width / 2, y: box.y + box.height / 2};
	})(`+element+`)`)
	for _, kind := range []string{"mousePressed", "mouseReleased"} {
		event := Params{"type": kind, "x": at.X, "y": at.Y, "button": "left", "clickCount": 1}
		tab.Call("Input.dispatchMouseEvent", event)
	}
}
