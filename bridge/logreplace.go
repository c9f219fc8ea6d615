package bridge

import (
	"log/slog"
	"reflect"

	"github.com/spanmark/spanmark/internal/otlp/redact"
)

// A replacer is the ReplaceAttr of [slog.HandlerOptions].
type replacer = func(groups []string, a slog.Attr) slog.Attr

// replacerOf returns the ReplaceAttr of one of slog's own handlers, which may be nil. Programs
// hide values there, and slog has no way to ask for it. It returns hideValues for any other handler,
// and should a release of slog keep its options elsewhere.
func replacerOf(handler slog.Handler) replacer {
	switch handler.(type) {
	case nil:
		return nil
	case *slog.TextHandler, *slog.JSONHandler:
	default:
		return hideValues
	}
	for _, outer := range reflect.ValueOf(handler).Elem().Fields() {
		common := reflect.Indirect(outer)
		if common.Kind() != reflect.Struct {
			continue
		}
		for field, value := range common.Fields() {
			if field.Type == reflect.TypeFor[slog.HandlerOptions]() {
				return (*slog.HandlerOptions)(value.Addr().UnsafePointer()).ReplaceAttr
			}
		}
	}
	return hideValues
}

// hideValues leaves of a line its message and its keys.
func hideValues(groups []string, a slog.Attr) slog.Attr {
	if len(groups) == 0 && a.Key == slog.MessageKey {
		return a
	}
	return slog.String(a.Key, redact.Text)
}

// replaceMessage returns a line's message as a replacer leaves it.
func replaceMessage(replace replacer, message string) string {
	if replace == nil {
		return message
	}
	replaced := replace(nil, slog.String(slog.MessageKey, message))
	if replaced.Key == "" {
		return ""
	}
	return replaced.Value.Resolve().String()
}
