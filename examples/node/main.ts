// Starts up, imports a batch of orders, and sends the markers of both to a Collector.

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { ROOT_CONTEXT, trace, type Context } from "@opentelemetry/api";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { resourceFromAttributes } from "@opentelemetry/resources";
import { BatchSpanProcessor, TracerProvider } from "@opentelemetry/sdk-trace";
import { Markers, now, routingIdGenerator } from "./markers.ts";

const provider = new TracerProvider({
  // The instance id keeps this process's threads and keys apart from those of its replicas.
  resource: resourceFromAttributes({ "service.name": "importer", "service.instance.id": randomUUID() }),
  idGenerator: routingIdGenerator,
  spanProcessors: [new BatchSpanProcessor({ exporter: new OTLPTraceExporter() })],
});
const tracer = provider.getTracer("importer");
const markers = new Markers(tracer, "JavaScript");

/** The context has no span here, so each top-level interval becomes a trace. */
async function startUp(context: Context): Promise<void> {
  markers.interval(context, "load settings", {}, () =>
    markers.interval(context, "read file", { path: "importer.toml" }, () =>
      markers.instant(context, "default used", { setting: "region" }),
    ),
  );

  markers.start(context, "connect", "db", { port: 5432 });
  await sleep(1);
  markers.end(context, "connect", "db", { accepted: true });
}

/** Returns the amounts of the valid lines. */
function parse(context: Context, lines: string[]): number[] {
  return markers.interval(context, "parse", { lines: lines.length }, () => {
    const amounts = lines.map(Number);
    return markers.interval(context, "validate", {}, () =>
      amounts.filter((amount, i) => {
        if (Number.isNaN(amount)) {
          markers.instant(context, "bad line", { line: i + 1 });
        }
        return !Number.isNaN(amount);
      }),
    );
  });
}

/** Uploads overlap, so a key says which end belongs to which start. */
async function upload(context: Context, amount: number, i: number): Promise<void> {
  markers.start(context, "upload", `order-${i}`, { amount });
  await sleep(amount);
  markers.end(context, "upload", `order-${i}`, { accepted: true });
}

await startUp(ROOT_CONTEXT);

const job = tracer.startSpan("import orders", { startTime: now() });
const context = trace.setSpan(ROOT_CONTEXT, job);
await Promise.all(parse(context, ["30", "twelve", "10", "20"]).map((amount, i) => upload(context, amount, i)));
job.end(now());

await provider.shutdown();
console.log(`sent trace ${job.spanContext().traceId}`);
