package bridge

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/spanmark/spanmark/internal/otlp/redact"
	"github.com/spanmark/spanmark/internal/recorder/export"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// An Option configures a [Recorder].
type Option func(*config)

type config struct {
	bufferSize int
	dir        string
	dirBudget  int64
	export     export.Config
	flight     *FlightMode
	following  followConfig
	hang       *hangConfig
	longSpans  []string
	meters     metric.MeterProvider

	withoutRecovery, reportsCrash bool
	// service stands for the resource, as it was before its redaction.
	service uint64
	// filter has the patterns in redacted, and is nil if there are none.
	redacted []string
	filter   *redact.Filter

	resource   *resource.Resource
	processors []*processor
	// sampler and ids are nil for the SDK's defaults, which are built in.
	sampler       sdktrace.Sampler
	ids           sdktrace.IDGenerator
	limits        sdktrace.SpanLimits
	withoutPanics bool
	// samplerReadsAttributes says that the sampler may, and so needs a list of its own.
	samplerReadsAttributes bool
	// samplerFollowsParent says that a span with a parent is sampled if that is, as by default.
	samplerFollowsParent bool
	// samplerGoesByTrace says that all spans of a trace get the same answer, and keep their parent's state.
	samplerGoesByTrace bool
	// hasExporter says that a target is a span exporter, which asks a span for its children.
	hasExporter bool
}

func (c *config) exports() bool { return len(c.export.Targets) > 0 }

// flags returns those of the recording.
func (c *config) flags() ring.Flags {
	if slices.ContainsFunc(c.export.Targets, func(t export.Target) bool { return !t.IsOfficial() }) {
		return ring.Wrapped
	}
	return 0
}

// maxValueDepth is the nesting of maps that pdata still decodes in an event. One
// deeper value would fail its whole request, here or in a Collector.
const maxValueDepth = 32

func newConfig(options []Option) (config, error) {
	c := config{bufferSize: 16 << 20, dirBudget: 256 << 20}
	c.readEnvironment()
	for _, option := range options {
		if option != nil {
			option(&c)
		}
	}
	if c.resource == nil {
		c.resource = resource.Default()
	}
	if depth := &c.limits.AttributeValueDepthLimit; *depth <= 0 || *depth > maxValueDepth {
		*depth = maxValueDepth
	}
	if err := c.completeKeeping(); err != nil {
		return c, err
	}
	c.samplerReadsAttributes = mayReadAttributes(reflect.ValueOf(c.sampler))
	c.samplerFollowsParent = followsParent(c.sampler)
	c.samplerGoesByTrace = goesByTrace(c.sampler)
	c.service = serviceOf(c.resource)
	c.filter = redact.NewFilter(c.redacted)
	c.resource = redactResource(c.resource, c.filter)
	switch {
	case c.bufferSize <= 0 || c.bufferSize > ring.MaxSize:
		return c, fmt.Errorf("WithBufferSize(%d): the size must be positive and under 2 GiB", c.bufferSize)
	case c.hang != nil && !c.hang.isFromEnvironment && (c.hang.after <= 0 || c.hang.dir == ""):
		return c, errors.New("WithSnapshotOnHang needs a positive duration and a folder")
	}
	c.bufferSize = max(c.bufferSize, ring.MinSize)
	return c, nil
}

// WithOTLP exports through an OTLP client, which the recorder starts and stops.
// The clients of packages otlphttp and otlpgrpc get the recorded bytes as they
// are. Any other gets decoded messages, which costs several times as much.
//
// What OTLP calls retryable, and any failure to connect, is tried again until the
// buffer needs the room. An official client gets up to eight calls at once, and any
// other one call at a time.
//
// It can be given more than once, and together with [WithSpanExporter]. No
// destination waits for another.
func WithOTLP(client otlptrace.Client) Option {
	return func(c *config) {
		if client != nil {
			c.export.Targets = append(c.export.Targets, export.Target{Client: client})
		}
	}
}

// WithSpanExporter exports spans and mapped markers through an exporter of the
// SDK, in batches. It takes the place of the SDK's WithBatcher.
//
// The exporter gets each span once. After a failure it gets one span at a time, with
// pauses, until it succeeds, and the rest waits in the buffer.
func WithSpanExporter(exporter sdktrace.SpanExporter) Option {
	return func(c *config) {
		if exporter != nil {
			c.export.Targets = append(c.export.Targets, export.Target{Exporter: exporter})
			c.hasExporter = true
		}
	}
}

// WithUnmappedMarkers exports each marker as a span with the attribute
// marker.phase, for a Collector's marker_map processor to pair and nest.
func WithUnmappedMarkers() Option { return func(c *config) { c.export.Unmapped = true } }

// WithExportInterval sets the longest time between exports. The default is
// OTEL_BSP_SCHEDULE_DELAY, or else a second. A buffer that fills is exported sooner.
func WithExportInterval(d time.Duration) Option {
	return func(c *config) {
		if d > 0 {
			c.export.Period = d
		}
	}
}

// WithExportTimeout bounds one call to a client or an exporter. Zero sets no bound.
// The default is OTEL_BSP_EXPORT_TIMEOUT, or else 30 seconds.
func WithExportTimeout(d time.Duration) Option {
	return func(c *config) {
		if d >= 0 {
			c.export.Timeout = d
		}
	}
}

// WithMaxExportBatchSize bounds the spans in one request, which also ends at 900,000
// bytes. The default is OTEL_BSP_MAX_EXPORT_BATCH_SIZE, or else 512 for a span
// exporter and any number for a client.
func WithMaxExportBatchSize(spans int) Option {
	return func(c *config) {
		if spans > 0 {
			c.export.MaxSpans = spans
		}
	}
}

// WithBlocking makes a call that finds the buffer full wait for the export,
// rather than overwrite what has not been exported. The exporter itself must
// then not record to this recorder.
func WithBlocking() Option { return func(c *config) { c.export.Blocking = true } }

// WithBufferSize sets the size of the buffer. The default is SPANMARK_BUFFER_SIZE, or else
// 16 MiB. Less than 128 KiB counts as that. One span or marker can take about a fifth of it.
func WithBufferSize(bytes int) Option { return func(c *config) { c.bufferSize = bytes } }

// WithSpanProcessor is the SDK's option. A processor sees spans, not markers,
// and each span is decoded for it. What it edits is what is stored and exported.
func WithSpanProcessor(p sdktrace.SpanProcessor) Option {
	return func(c *config) {
		if p != nil {
			c.processors = append(c.processors, newProcessor(p))
		}
	}
}

// WithResource is the SDK's option: r is merged over the environment's resource.
func WithResource(r *resource.Resource) Option {
	return func(c *config) {
		var err error
		if c.resource, err = resource.Merge(resource.Environment(), r); err != nil {
			otel.Handle(err)
		}
	}
}

// WithSampler is the SDK's option.
func WithSampler(s sdktrace.Sampler) Option {
	return func(c *config) {
		if s != nil {
			c.sampler = s
		}
	}
}

// WithIDGenerator is the SDK's option. It is asked for the ids of spans, not of markers.
func WithIDGenerator(g sdktrace.IDGenerator) Option {
	return func(c *config) {
		if g != nil {
			c.ids = g
		}
	}
}

// WithSpanLimits is the SDK's option: a limit that is not positive gets its default.
// Values nest at most 32 deep, whatever the limits.
func WithSpanLimits(limits sdktrace.SpanLimits) Option {
	for limit, fallback := range map[*int]int{
		&limits.AttributeValueLengthLimit:   sdktrace.DefaultAttributeValueLengthLimit,
		&limits.AttributeCountLimit:         sdktrace.DefaultAttributeCountLimit,
		&limits.EventCountLimit:             sdktrace.DefaultEventCountLimit,
		&limits.LinkCountLimit:              sdktrace.DefaultLinkCountLimit,
		&limits.AttributePerEventCountLimit: sdktrace.DefaultAttributePerEventCountLimit,
		&limits.AttributePerLinkCountLimit:  sdktrace.DefaultAttributePerLinkCountLimit,
	} {
		if *limit <= 0 {
			*limit = fallback
		}
	}
	return WithRawSpanLimits(limits)
}

// WithRawSpanLimits is the SDK's option: zero allows none, and a negative limit any number.
// Values nest at most 32 deep, whatever the limits.
func WithRawSpanLimits(limits sdktrace.SpanLimits) Option {
	return func(c *config) { c.limits = limits }
}

// WithoutPanicRecording is the SDK's option: End adds no event for a panic.
func WithoutPanicRecording() Option { return func(c *config) { c.withoutPanics = true } }
