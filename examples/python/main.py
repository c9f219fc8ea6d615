"""Starts up, imports a batch of orders, and sends the markers of both to a Collector."""

import asyncio
import threading
import uuid

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from markers import Markers, RoutingIdGenerator

# The instance id keeps this process's threads and keys apart from those of its replicas.
resource = Resource.create({"service.name": "importer", "service.instance.id": str(uuid.uuid4())})
provider = TracerProvider(resource=resource, id_generator=RoutingIdGenerator())
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
tracer = provider.get_tracer("importer")
markers = Markers(tracer, "Python")


def start_up() -> None:
    """No span is current here, so each top-level interval becomes a trace."""
    with markers.interval("load settings"):
        with markers.interval("read file", path="importer.toml"):
            markers.instant("default used", setting="region")

    markers.start("connect", "db", port=5432)
    connecting = threading.Thread(target=lambda: markers.end("connect", "db", accepted=True))
    connecting.start()
    connecting.join()


def parse(lines: list[str]) -> list[int]:
    """Returns the amounts of the valid lines."""
    amounts: list[int] = []
    with markers.interval("parse", lines=len(lines)):
        with markers.interval("validate"):
            for number, line in enumerate(lines, start=1):
                if line.isdecimal():
                    amounts.append(int(line))
                else:
                    markers.instant("bad line", line=number)
    return amounts


async def upload(key: str, amount: int) -> None:
    """Uploads overlap, so a key says which end belongs to which start."""
    markers.start("upload", key, amount=amount)
    await asyncio.sleep(amount / 1000)
    markers.end("upload", key, accepted=True)


async def import_orders() -> None:
    with tracer.start_as_current_span("import orders") as job:
        amounts = parse(["30", "twelve", "10", "20"])
        await asyncio.gather(*(upload(f"order-{i}", amount) for i, amount in enumerate(amounts)))
    print(f"sent trace {job.get_span_context().trace_id:032x}")


if __name__ == "__main__":
    start_up()
    asyncio.run(import_orders())
    provider.shutdown()
