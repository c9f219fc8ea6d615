import jdk.jfr.Event;
import jdk.jfr.Label;

/** Spends a second in each of two methods, under an event each. */
public class Hot {
    @Label("Checkout")
    static class Checkout extends Event {}

    @Label("Search")
    static class Search extends Event {}

    static volatile long result;

    static void hash(long x) {
        for (long i = 0; i < 5_000_000; i++) x = x * 31 + (x >>> 7);
        result = x;
    }

    static void rank(long x) {
        for (long i = 0; i < 5_000_000; i++) x = x * 17 + (x >>> 5);
        result = x;
    }

    static void repeat(Event event, Runnable work) {
        event.begin();
        for (long start = System.nanoTime(); System.nanoTime() - start < 1_000_000_000L; ) work.run();
        event.commit();
    }

    public static void main(String[] args) {
        repeat(new Checkout(), () -> hash(result + 1));
        repeat(new Search(), () -> rank(result + 1));
    }
}
