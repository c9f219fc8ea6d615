// Markers with nothing but the OpenTelemetry API. A marker is a span that has
// the attribute marker.phase; the Collector's marker_map does the rest.

import { createHash, randomBytes } from "node:crypto";
import { threadId } from "node:worker_threads";
import type { Attributes, Context, HrTime, Tracer } from "@opentelemetry/api";

type Phase = "instant" | "interval" | "start" | "end";

const origin: bigint = BigInt(Date.now()) * 1_000_000n - process.hrtime.bigint();

/** The time to the nanosecond. The SDK starts spans on whole milliseconds, which is too coarse to nest by. */
export function now(): HrTime {
  const nanoseconds = origin + process.hrtime.bigint();
  return [Number(nanoseconds / 1_000_000_000n), Number(nanoseconds % 1_000_000_000n)];
}

/** What the marker that is being sent pairs or nests by. Undefined while any other span starts. */
let route: string | undefined;
/** Spreads the same thread id or key of different processes over the mappers. */
const salt: Buffer = randomBytes(16);

/** Gives markers under no span one trace id if they may pair or nest, so that they reach one mapper. */
export const routingIdGenerator = {
  generateTraceId(): string {
    if (route === undefined) {
      return randomBytes(16).toString("hex");
    }
    const digest = createHash("sha256").update(salt).update(route).digest();
    return Buffer.from("spanmark").toString("hex") + digest.toString("hex", 0, 8);
  },
  generateSpanId(): string {
    return randomBytes(8).toString("hex");
  },
};

/** Sends the markers of one category. Each goes under the span of its context, if that has one. */
export class Markers {
  readonly #tracer: Tracer;
  readonly #category: string;

  constructor(tracer: Tracer, category: string) {
    this.#tracer = tracer;
    this.#category = category;
  }

  /** Becomes an event on the interval or span around it. */
  instant(context: Context, name: string, fields: Attributes = {}): void {
    this.#send(context, "instant", name, now(), fields);
  }

  /** Becomes a span around synchronous work, and the parent of the markers that the work sends. */
  interval<T>(context: Context, name: string, fields: Attributes, work: () => T): T {
    const start = now();
    try {
      return work();
    } finally {
      this.#send(context, "interval", name, start, fields);
    }
  }

  /** Becomes a span together with the end that has the same name and key. Without one it shows as unfinished. */
  start(context: Context, name: string, key: string, fields: Attributes = {}): void {
    this.#send(context, "start", name, now(), { ...fields, "marker.key": key });
  }

  end(context: Context, name: string, key: string, fields: Attributes = {}): void {
    this.#send(context, "end", name, now(), { ...fields, "marker.key": key });
  }

  #send(context: Context, phase: Phase, name: string, startTime: HrTime, fields: Attributes): void {
    const attributes: Attributes = {
      ...fields,
      "marker.phase": phase,
      "marker.category": this.#category,
      "thread.id": threadId,
    };
    const endTime = phase === "interval" ? now() : startTime;
    const key = attributes["marker.key"];
    route = key === undefined ? `thread ${threadId}` : `pair ${name} ${key}`;
    try {
      this.#tracer.startSpan(name, { startTime, attributes }, context).end(endTime);
    } finally {
      route = undefined;
    }
  }
}
