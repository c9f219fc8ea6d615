package bridge

import (
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// readEnvironment takes the SDK's settings. The resource and the clients read their own.
func (c *config) readEnvironment() {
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
