"""A service of the chain in e2e/internal/service, on Python's own SDK, which exports every span.

Usage: service.py NAME HOST:PORT CALLEE_HOST:PORT
"""

import signal
import sys
import time
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.propagate import extract, inject
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.trace import SpanKind, StatusCode

NAME, ADDRESS, CALLEE = sys.argv[1:]

provider = TracerProvider(sampler=ALWAYS_ON, resource=Resource.create({"service.name": NAME}))
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
tracer = provider.get_tracer("service")


class Handler(BaseHTTPRequestHandler):
    """Serves one connection, and has one of its own to the callee."""

    protocol_version = "HTTP/1.1"

    def setup(self) -> None:
        super().setup()
        self.callee = HTTPConnection(CALLEE)

    def do_GET(self) -> None:
        query = dict(parse_qsl(urlsplit(self.path).query))
        fails = query.get("fail") == NAME
        parent = extract({key.lower(): value for key, value in self.headers.items()})
        with tracer.start_as_current_span("serve", parent, SpanKind.SERVER) as span:
            self.call()
            if query.get("slow") == NAME:
                time.sleep(float(query["for"].removesuffix("ms")) / 1000)
            if fails:
                span.set_status(StatusCode.ERROR, "told to fail")
        self.send_response_only(500 if fails else 200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def call(self) -> None:
        with tracer.start_as_current_span("call", kind=SpanKind.CLIENT):
            headers: dict[str, str] = {}
            inject(headers)
            self.callee.request("GET", self.path, headers=headers)
            self.callee.getresponse().read()


class Server(ThreadingHTTPServer):
    request_queue_size = 128


host, port = ADDRESS.split(":")
server = Server((host, int(port)), Handler)
signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # The provider flushes at exit.
print("listening on", ADDRESS, flush=True)
server.serve_forever()
