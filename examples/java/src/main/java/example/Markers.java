package example;

import io.opentelemetry.api.common.Attributes;
import io.opentelemetry.api.trace.Tracer;
import io.opentelemetry.sdk.trace.IdGenerator;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.util.HexFormat;
import java.util.UUID;

/**
 * Sends the markers of one category, with nothing but OpenTelemetry. Each goes under the current span, if there is one.
 *
 * <p>A marker is a span that has the attribute marker.phase; the Collector's marker_map does the rest.
 */
public final class Markers {
  /** What the marker that is being sent pairs or nests by. Null while any other span starts. */
  private static final ThreadLocal<String> ROUTE = new ThreadLocal<>();

  private final Tracer tracer;
  private final String category;

  public Markers(Tracer tracer, String category) {
    this.tracer = tracer;
    this.category = category;
  }

  /** Becomes an event on the interval or span around it. */
  public void instant(String name, Attributes fields) {
    send("instant", name, null, Instant.now(), fields);
  }

  /** Becomes a span around work on this thread, and the parent of the markers that the work sends. */
  public void interval(String name, Attributes fields, Runnable work) {
    Instant start = Instant.now();
    try {
      work.run();
    } finally {
      send("interval", name, null, start, fields);
    }
  }

  /** Becomes a span together with the end that has the same name and key. Without one it shows as unfinished. */
  public void start(String name, String key, Attributes fields) {
    send("start", name, key, Instant.now(), fields);
  }

  /** Ends a start. It may be on another thread, but must be in the same trace, or like the start in none. */
  public void end(String name, String key, Attributes fields) {
    send("end", name, key, Instant.now(), fields);
  }

  private void send(String phase, String name, String key, Instant start, Attributes fields) {
    Instant end = phase.equals("interval") ? Instant.now() : start;
    long thread = Thread.currentThread().getId();
    var span = tracer.spanBuilder(name)
        .setStartTimestamp(start)
        .setAttribute("marker.phase", phase)
        .setAttribute("marker.category", category)
        .setAttribute("thread.id", thread);
    String route = "thread " + thread;
    if (key != null) {
      span.setAttribute("marker.key", key);
      route = "pair " + name + " " + key;
    }

    ROUTE.set(route);
    try {
      // Fields go last, since past its limit the SDK drops the newest attributes.
      span.setAllAttributes(fields).startSpan().end(end);
    } finally {
      ROUTE.remove();
    }
  }

  /** Gives markers under no span one trace id if they may pair or nest, so that they reach one mapper. */
  public static final class RoutingIdGenerator implements IdGenerator {
    private static final String PREFIX = HexFormat.of().formatHex("spanmark".getBytes(StandardCharsets.UTF_8));
    /** Spreads the same thread id or key of different processes over the mappers. */
    private static final UUID SALT = UUID.randomUUID();

    @Override
    public String generateTraceId() {
      String route = ROUTE.get();
      if (route == null) {
        return IdGenerator.random().generateTraceId();
      }
      UUID digest = UUID.nameUUIDFromBytes((SALT + route).getBytes(StandardCharsets.UTF_8));
      return PREFIX + HexFormat.of().toHexDigits(digest.getLeastSignificantBits());
    }

    @Override
    public String generateSpanId() {
      return IdGenerator.random().generateSpanId();
    }
  }
}
