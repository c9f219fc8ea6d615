package bridge

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/internal/termtext"
)

// readEnvironment takes the recorder's settings and the SDK's. The resource and the clients read their own.
func (c *config) readEnvironment() {
	c.readOwnSettings()
	c.export.Period = time.Duration(max(setting("OTEL_BSP_SCHEDULE_DELAY", 1000, 0), 1)) * time.Millisecond
	timeout := setting("OTEL_BSP_EXPORT_TIMEOUT", sdktrace.DefaultExportTimeout, 0)
	c.export.Timeout = time.Duration(timeout) * time.Millisecond
	c.export.MaxSpans = setting("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", 0, 1)
	c.limits = limitsFromEnvironment()
	var err error
	if c.sampler, err = samplerFromEnvironment(); err != nil {
		otel.Handle(fmt.Errorf("spanmark: %w", err))
	}
}

// readOwnSettings takes the SPANMARK_* settings. The options come later, and so win.
func (c *config) readOwnSettings() {
	c.dir = strings.TrimSpace(os.Getenv("SPANMARK_DIR"))
	if size, isSet := parsedSetting("SPANMARK_BUFFER_SIZE", parseBufferSize); isSet {
		c.bufferSize = size
	}
	if after, isSet := parsedSetting("SPANMARK_HANG_AFTER", parsePositiveDuration); isSet {
		c.hang = &hangConfig{after: after, isFromEnvironment: true}
	}
	c.readKeepSettings()
	c.redacted = listSetting("SPANMARK_REDACT")
}

func (c *config) readKeepSettings() {
	slow, hasSlow := parsedSetting("SPANMARK_KEEP_SLOW", parsePositiveDuration)
	perSecond, hasRate := parsedSetting("SPANMARK_KEEP_PER_SECOND", parseRate)
	if hasSlow || hasRate {
		c.flight = &FlightMode{Slow: slow, PerSecond: perSecond}
	}
	for _, endpoint := range listSetting("SPANMARK_KEEP_ENDPOINT") {
		if _, err := keep.NewFollower(endpoint, http.DefaultClient); err != nil {
			otel.Handle(fmt.Errorf("spanmark: SPANMARK_KEEP_ENDPOINT is ignored: %w", err))
			continue
		}
		c.following.fromEnvironment = append(c.following.fromEnvironment, endpoint)
	}
}

// listSetting returns the items of a setting that has commas between them.
func listSetting(name string) (items []string) {
	for item := range strings.SplitSeq(os.Getenv(name), ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// parsedSetting reports a value that parse refuses, and takes it as unset.
func parsedSetting[T any](name string, parse func(string) (T, error)) (value T, isSet bool) {
	text := strings.TrimSpace(os.Getenv(name))
	if text == "" {
		return value, false
	}
	value, err := parse(text)
	if err != nil {
		otel.Handle(fmt.Errorf("spanmark: %s is ignored: %w", name, err))
	}
	return value, err == nil
}

func parsePositiveDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 {
		return 0, errors.New("want a positive length of time with its unit, such as 250ms or 30s")
	}
	return d, nil
}

func parseRate(text string) (float64, error) {
	perSecond, err := strconv.ParseFloat(text, 64)
	if err == nil && perSecond > 0 {
		return perSecond, nil
	}
	return 0, errors.New("want a positive number, such as 10 or 0.5")
}

func parseBufferSize(text string) (int, error) {
	size, err := termtext.ParseSize(text)
	if err != nil || size > ring.MaxSize {
		return 0, errors.New("want a size under 2GiB, such as 4194304 or 64MiB")
	}
	return int(size), nil
}

// setting reports a value that is not valid, and takes it as unset.
func setting(name string, fallback, least int) int {
	text := strings.TrimSpace(os.Getenv(name))
	if text == "" {
		return fallback
	}
	// Out of range, n is the nearest that is in it.
	switch n, err := strconv.ParseInt(text, 10, 32); {
	case errors.Is(err, strconv.ErrSyntax):
		otel.Handle(fmt.Errorf("spanmark: %s is not a whole number, and is ignored", name))
	case int(n) < least:
		otel.Handle(fmt.Errorf("spanmark: %s is less than %d, and is ignored", name, least))
	default:
		return int(n)
	}
	return fallback
}

// limitsFromEnvironment is [sdktrace.NewSpanLimits], but for how it treats a
// value that is not valid. As there, a negative one sets no limit.
func limitsFromEnvironment() sdktrace.SpanLimits {
	limit := func(name string, fallback int) int { return setting(name, fallback, math.MinInt) }
	l := sdktrace.NewSpanLimits()
	generalLength := limit("OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT", sdktrace.DefaultAttributeValueLengthLimit)
	l.AttributeValueLengthLimit = limit("OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT", generalLength)
	generalCount := limit("OTEL_ATTRIBUTE_COUNT_LIMIT", sdktrace.DefaultAttributeCountLimit)
	l.AttributeCountLimit = limit("OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT", generalCount)
	l.EventCountLimit = limit("OTEL_SPAN_EVENT_COUNT_LIMIT", sdktrace.DefaultEventCountLimit)
	l.LinkCountLimit = limit("OTEL_SPAN_LINK_COUNT_LIMIT", sdktrace.DefaultLinkCountLimit)
	l.AttributePerEventCountLimit = limit("OTEL_EVENT_ATTRIBUTE_COUNT_LIMIT",
		sdktrace.DefaultAttributePerEventCountLimit)
	l.AttributePerLinkCountLimit = limit("OTEL_LINK_ATTRIBUTE_COUNT_LIMIT", sdktrace.DefaultAttributePerLinkCountLimit)
	return l
}

// samplerFromEnvironment returns nil for the default.
func samplerFromEnvironment() (sampler sdktrace.Sampler, err error) {
	name := strings.ToLower(strings.TrimSpace(os.Getenv("OTEL_TRACES_SAMPLER")))
	if name == "" || name == "parentbased_always_on" {
		return nil, nil
	}
	root, parentBased := strings.CutPrefix(name, "parentbased_")
	switch root {
	case "always_on":
		sampler = sdktrace.AlwaysSample()
	case "always_off":
		sampler = sdktrace.NeverSample()
	case "traceidratio":
		ratio := 1.0
		if text := strings.TrimSpace(os.Getenv("OTEL_TRACES_SAMPLER_ARG")); text != "" {
			if ratio, err = strconv.ParseFloat(text, 64); err != nil || math.IsNaN(ratio) || ratio < 0 || ratio > 1 {
				ratio, err = 1, errors.New("OTEL_TRACES_SAMPLER_ARG is not a number from 0 to 1, so 1 is used")
			}
		}
		sampler = sdktrace.TraceIDRatioBased(ratio)
	default:
		return nil, errors.New("OTEL_TRACES_SAMPLER names no sampler that is built in, so the default is used")
	}
	if parentBased {
		sampler = sdktrace.ParentBased(sampler)
	}
	return sampler, err
}
