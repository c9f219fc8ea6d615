"""Prints the spans of shop.txt, with the ConsoleSpanExporter of OpenTelemetry's SDK."""

import itertools

from opentelemetry import trace
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
from opentelemetry.sdk.trace.id_generator import IdGenerator

T0: int = 1_700_000_000 * 10**9
MS: int = 10**6


class CountingIds(IdGenerator):
    """Makes the same ids in each run."""

    def __init__(self) -> None:
        self.span_ids = itertools.count(1)

    def generate_trace_id(self) -> int:
        return 0xABC

    def generate_span_id(self) -> int:
        return next(self.span_ids)


def main() -> None:
    resource = Resource({"service.name": "shop", "process.pid": 7}, "https://opentelemetry.io/schemas/1.21.0")
    provider = TracerProvider(resource=resource, id_generator=CountingIds())
    provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter()))
    tracer = provider.get_tracer("demo")

    print("listening on :8080")
    state = trace.TraceState([("vendor", "it's {a}"), ("other", "b")])
    caller = trace.SpanContext(0xABC, 0xF0, is_remote=True, trace_flags=trace.TraceFlags(1), trace_state=state)
    attributes = {
        "text": 'naïve "世界" 🙂 NaN',
        "big": 2**53 + 1,
        "whole": 2.0,
        "yes": True,
        "digits": ["1", "2"],
        "numbers": [1, 2],
        "nan": float("nan"),
        "floor": float("-inf"),
    }
    context = trace.set_span_in_context(trace.NonRecordingSpan(caller))
    root = tracer.start_span("GET /cart", context, trace.SpanKind.SERVER, attributes, start_time=T0)

    link = trace.Link(trace.SpanContext(0xDEF, 9, is_remote=True), {"why": "batch"})
    context = trace.set_span_in_context(root)
    query = tracer.start_span("SELECT cart", context, trace.SpanKind.CLIENT, links=[link], start_time=T0 + 10 * MS)
    query.add_event("retry", {"attempt": 2}, T0 + 20 * MS)
    query.set_status(trace.StatusCode.ERROR, "timeout")
    query.end(T0 + 70 * MS)

    print("GET /cart 200")
    root.set_status(trace.StatusCode.OK)
    root.end(T0 + 100 * MS)


main()
