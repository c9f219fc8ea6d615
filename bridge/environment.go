package bridge

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// readEnvironment takes the settings that the SDK reads in private. Limits, the
// resource and the clients read their own.
func (c *config) readEnvironment() {
	c.export.Period = time.Duration(setting("OTEL_BSP_SCHEDULE_DELAY", 1000, 1)) * time.Millisecond
	c.export.Timeout = time.Duration(setting("OTEL_BSP_EXPORT_TIMEOUT", sdktrace.DefaultExportTimeout, 0)) * time.Millisecond
	c.export.MaxSpans = setting("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", 0, 1)
	var err error
	if c.sampler, err = samplerFromEnvironment(); err != nil {
		otel.Handle(fmt.Errorf("spanmark: %w", err))
	}
}

func setting(name string, fallback, least int) int {
	text := strings.TrimSpace(os.Getenv(name))
	if text == "" {
		return fallback
	}
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil || int(n) < least {
		otel.Handle(fmt.Errorf("spanmark: %s is not a whole number of at least %d, and is ignored", name, least))
		return fallback
	}
	return int(n)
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
			if ratio, err = strconv.ParseFloat(text, 64); err != nil || ratio < 0 || ratio > 1 {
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
