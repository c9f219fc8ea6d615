//go:build !spanmark_off

package bridge_test

import (
	"fmt"
	"io"
	"log/slog"
	"net/url"
	"strings"
	"testing"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
)

// exportedLines logs a line with secrets under a span, and returns what the backend gets of it.
func exportedLines(t *testing.T, next slog.Handler, options *bridge.LogOptions) (lines []map[string]any) {
	backend := new(recordertest.Backend)
	rec := newRecorder(t, bridge.WithOTLP(backend))
	ctx, span := rec.TracerProvider().Tracer("test").Start(t.Context(), "request")
	logger := slog.New(bridge.NewLogHandler(next, options)).WithGroup("user").With("token", "secret")
	logger.InfoContext(ctx, "got secret", slog.Group("card", "number", "secret"), "number", 7)
	span.End()
	must(t, rec.Shutdown(t.Context()))
	for _, event := range one(t, backend.Spans(), "request").Events().All() {
		line := event.Attributes().AsRaw()
		for key := range line {
			if !strings.HasPrefix(key, "user.") && key != "log.message" {
				delete(line, key)
			}
		}
		lines = append(lines, line)
	}
	return lines
}

func hideSecrets(groups []string, a slog.Attr) slog.Attr {
	switch strings.Join(append(groups[:len(groups):len(groups)], a.Key), "/") {
	case "user/token":
		return slog.Attr{}
	case "user/card/number", slog.MessageKey:
		return slog.String(a.Key, "***")
	}
	return a
}

type foreignHandler struct{ slog.Handler }

func TestWhatTheProgramsLogHandlerHidesIsNotExported(t *testing.T) {
	hiding := &slog.HandlerOptions{ReplaceAttr: hideSecrets}
	want := []map[string]any{{"log.message": "***", "user.card.number": "***", "user.number": int64(7)}}
	equal(t, "behind JSON", exportedLines(t, slog.NewJSONHandler(io.Discard, hiding), nil), want)
	equal(t, "behind text", exportedLines(t, slog.NewTextHandler(io.Discard, hiding), nil), want)

	foreign := foreignHandler{slog.NewJSONHandler(io.Discard, hiding)}
	withheld := []map[string]any{{
		"log.message": "got secret",
		"user.token":  "REDACTED", "user.card.number": "REDACTED", "user.number": "REDACTED",
	}}
	equal(t, "behind another handler", exportedLines(t, foreign, nil), withheld)
	equal(t, "behind that, with options", exportedLines(t, foreign, &bridge.LogOptions{ReplaceAttr: hideSecrets}), want)
}

// Each of these types hides its secret in one method only.
type (
	maskedInJSON   string
	maskedInText   string
	maskedInString string
)

func (maskedInJSON) MarshalJSON() ([]byte, error) { return []byte(`"***"`), nil }
func (s maskedInJSON) String() string             { return string(s) }
func (maskedInText) MarshalText() ([]byte, error) { return []byte("***"), nil }
func (s maskedInText) String() string             { return string(s) }
func (maskedInString) String() string             { return "***" }

func TestALineShowsOfAValueWhatTheProgramsHandlerPrints(t *testing.T) {
	values := []any{
		maskedInJSON("secret"), maskedInText("secret"), maskedInString("secret"), []maskedInString{"secret"},
		struct{ Key maskedInString }{"secret"}, &url.URL{User: url.UserPassword("app", "secret")},
	}
	var printed strings.Builder
	for _, next := range []slog.Handler{slog.NewJSONHandler(&printed, nil), slog.NewTextHandler(&printed, nil)} {
		for _, value := range values {
			printed.Reset()
			rec := newRecorder(t)
			ctx, _ := rec.TracerProvider().Tracer("test").Start(t.Context(), "request")
			newLogger(next).InfoContext(ctx, "line", "value", value)
			recorded := fmt.Sprint(onlyLine(t, snapshot(t, rec)))
			if strings.Contains(recorded, "secret") != strings.Contains(printed.String(), "secret") {
				t.Errorf("%T printed %s, and the line has %s", next, printed.String(), recorded)
			}
		}
	}
}
