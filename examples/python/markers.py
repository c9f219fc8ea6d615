"""Markers with nothing but OpenTelemetry.

A marker is a span that has the attribute marker.phase; the Collector's marker_map does the rest.
"""

import hashlib
import os
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal

from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.trace import Tracer

Phase = Literal["instant", "interval", "start", "end"]
Field = str | bool | int | float

# What the marker that is being sent pairs or nests by. None while any other span starts.
_route: ContextVar[str | None] = ContextVar("route", default=None)
# Spreads the same thread id or key of different processes over the mappers.
_SALT: bytes = os.urandom(16)


class RoutingIdGenerator(RandomIdGenerator):
    """Gives markers under no span one trace id if they may pair or nest, so that they reach one mapper."""

    def generate_trace_id(self) -> int:
        route = _route.get()
        if route is None:
            return super().generate_trace_id()
        digest = hashlib.sha256(_SALT + route.encode(errors="replace")).digest()
        return int.from_bytes(b"spanmark" + digest[:8], "big")


class Markers:
    """Sends the markers of one category. Each goes under the current span, if there is one."""

    def __init__(self, tracer: Tracer, category: str) -> None:
        self._tracer = tracer
        self._category = category

    def instant(self, name: str, /, **fields: Field) -> None:
        """Becomes an event on the interval or span around it."""
        self._send("instant", name, None, time.time_ns(), fields)

    @contextmanager
    def interval(self, name: str, /, **fields: Field) -> Iterator[None]:
        """Becomes a span around a block, and the parent of the markers that the block sends.

        Intervals nest by thread, so around an await use a start and an end.
        """
        start = time.time_ns()
        try:
            yield
        finally:
            self._send("interval", name, None, start, fields)

    def start(self, name: str, key: str, /, **fields: Field) -> None:
        """Becomes a span together with the end that has the same name and key. Without one it shows as unfinished."""
        self._send("start", name, key, time.time_ns(), fields)

    def end(self, name: str, key: str, /, **fields: Field) -> None:
        """Ends a start. It may be on another thread, but must be in the same trace, or like the start in none."""
        self._send("end", name, key, time.time_ns(), fields)

    def _send(self, phase: Phase, name: str, key: str | None, start: int, fields: Mapping[str, Field]) -> None:
        end = time.time_ns() if phase == "interval" else start
        thread = threading.get_native_id()
        attributes = {**fields, "marker.phase": phase, "marker.category": self._category, "thread.id": thread}
        route = f"thread {thread}"
        if key is not None:
            attributes["marker.key"] = key
            route = f"pair {name} {key}"

        token = _route.set(route)
        try:
            self._tracer.start_span(name, attributes=attributes, start_time=start).end(end)
        finally:
            _route.reset(token)
