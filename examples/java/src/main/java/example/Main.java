package example;

import static io.opentelemetry.api.common.AttributeKey.booleanKey;
import static io.opentelemetry.api.common.AttributeKey.longKey;
import static io.opentelemetry.api.common.AttributeKey.stringKey;

import io.opentelemetry.api.common.Attributes;
import io.opentelemetry.api.trace.Span;
import io.opentelemetry.api.trace.Tracer;
import io.opentelemetry.context.Context;
import io.opentelemetry.context.Scope;
import io.opentelemetry.exporter.otlp.http.trace.OtlpHttpSpanExporter;
import io.opentelemetry.sdk.resources.Resource;
import io.opentelemetry.sdk.trace.SdkTracerProvider;
import io.opentelemetry.sdk.trace.export.BatchSpanProcessor;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;

/** Starts up, imports a batch of orders, and sends the markers of both to a Collector. */
public final class Main {
  private static final Attributes ACCEPTED = Attributes.of(booleanKey("accepted"), true);

  private final Tracer tracer;
  private final Markers markers;

  private Main(Tracer tracer) {
    this.tracer = tracer;
    this.markers = new Markers(tracer, "Java");
  }

  public static void main(String[] args) {
    String endpoint = System.getenv().getOrDefault("OTEL_EXPORTER_OTLP_ENDPOINT", "http://localhost:4318");
    var exporter = OtlpHttpSpanExporter.builder().setEndpoint(endpoint + "/v1/traces").build();
    // The instance id keeps this process's threads and keys apart from those of its replicas.
    Resource resource = Resource.getDefault().toBuilder()
        .put("service.name", "importer")
        .put("service.instance.id", UUID.randomUUID().toString())
        .build();
    SdkTracerProvider provider = SdkTracerProvider.builder()
        .setResource(resource)
        .setIdGenerator(new Markers.RoutingIdGenerator())
        .addSpanProcessor(BatchSpanProcessor.builder(exporter).build())
        .build();

    Main importer = new Main(provider.get("importer"));
    importer.startUp();
    String traceId = importer.importOrders();
    provider.shutdown().join(1, TimeUnit.MINUTES);
    System.out.println("sent trace " + traceId);
  }

  /** No span is current here, so each top-level interval becomes a trace. */
  private void startUp() {
    markers.interval("load settings", Attributes.empty(), () ->
        markers.interval("read file", Attributes.of(stringKey("path"), "importer.toml"), () ->
            markers.instant("default used", Attributes.of(stringKey("setting"), "region"))));

    markers.start("connect", "db", Attributes.of(longKey("port"), 5432L));
    CompletableFuture.runAsync(() -> markers.end("connect", "db", ACCEPTED)).join();
  }

  /** Returns the id of the trace. */
  private String importOrders() {
    // The SDK's own clock can be a little off the one that markers read.
    Span job = tracer.spanBuilder("import orders").setStartTimestamp(Instant.now()).startSpan();
    try (Scope ignored = job.makeCurrent()) {
      List<CompletableFuture<Void>> uploads = new ArrayList<>();
      for (long amount : parse(List.of("30", "twelve", "10", "20"))) {
        uploads.add(upload("order-" + uploads.size(), amount));
      }
      uploads.forEach(CompletableFuture::join);
    } finally {
      job.end(Instant.now());
    }
    return job.getSpanContext().getTraceId();
  }

  /** Returns the amounts of the valid lines. */
  private List<Long> parse(List<String> lines) {
    List<Long> amounts = new ArrayList<>();
    markers.interval("parse", Attributes.of(longKey("lines"), (long) lines.size()), () ->
        markers.interval("validate", Attributes.empty(), () -> {
          for (int i = 0; i < lines.size(); i++) {
            try {
              amounts.add(Long.parseLong(lines.get(i)));
            } catch (NumberFormatException e) {
              markers.instant("bad line", Attributes.of(longKey("line"), i + 1L));
            }
          }
        }));
    return amounts;
  }

  /** Uploads overlap and end on other threads, so a key says which end belongs to which start. */
  private CompletableFuture<Void> upload(String key, long amount) {
    markers.start("upload", key, Attributes.of(longKey("amount"), amount));
    // The context carries the current span to the thread that sends the end.
    Executor later = Context.current().wrap(CompletableFuture.delayedExecutor(amount, TimeUnit.MILLISECONDS));
    return CompletableFuture.runAsync(() -> markers.end("upload", key, ACCEPTED), later);
  }
}
