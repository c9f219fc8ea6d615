import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import jdk.jfr.Category;
import jdk.jfr.Configuration;
import jdk.jfr.DataAmount;
import jdk.jfr.Event;
import jdk.jfr.Label;
import jdk.jfr.Name;
import jdk.jfr.Percentage;
import jdk.jfr.Recording;
import jdk.jfr.StackTrace;
import jdk.jfr.Timespan;
import jdk.jfr.Timestamp;

/** Records itself into a file of several chunks. Usage: Workload OUT ORDERS */
public class Workload {
    @Name("shop.Order")
    @Label("Order")
    @Category({"Shop", "Checkout"})
    static class Order extends Event {
        @Label("Customer") String customer;
        @Timespan(Timespan.MILLISECONDS) long patience;
        @Timestamp long due;
        @DataAmount long size;
        @Percentage float discount;
        Class<?> handler;
        int number;
        boolean gift;
        char aisle;
    }

    @Name("shop.Stage")
    @Label("Stage")
    @Category("Shop")
    @StackTrace(false)
    static class Stage extends Event {
        String stage;
    }

    /** Several loaders define this class. */
    public static class Plugin {}

    static final Object STOCK = new Object();
    static volatile Object garbage;

    public static void main(String[] args) throws Exception {
        Path out = Path.of(args[0]);
        try (Recording recording = new Recording(Configuration.getConfiguration("profile"))) {
            for (String type : List.of("ClassLoad", "ClassDefine", "JavaMonitorEnter", "FileRead", "FileWrite",
                    "SocketRead", "SocketWrite", "GCPhaseParallel", "VirtualThreadStart")) {
                recording.enable("jdk." + type).withThreshold(Duration.ZERO).with("throttle", "off");
            }
            recording.start();
            List<ClassLoader> loaders = loadPlugins();
            contend();
            endChunk();
            copy(out.resolveSibling("stock.bin"));
            echo();
            orderOnVirtualThreads();
            for (int i = 0; i < Integer.parseInt(args[1]); i++) {
                order(i);
            }
            for (int i = 0; i < 1000; i++) {
                garbage = new byte[64 << 10];
            }
            System.gc();
            recording.stop();
            recording.dump(out);
            garbage = loaders;
        }
    }

    static void order(int number) {
        Order order = new Order();
        order.begin();
        for (String name : List.of("price", "reserve", "charge")) {
            Stage stage = new Stage();
            stage.begin();
            stage.stage = name;
            garbage = new byte[1024];
            stage.commit();
        }
        order.customer = number % 3 == 0 ? null : "Zo\u00eb \u6771\u4eac \ud83d\uded2 " + number % 100;
        order.patience = number % 4 == 0 ? Long.MIN_VALUE : 250;
        order.due = 1_900_000_000_123L + number;
        order.size = 100L * number;
        order.discount = 0.1f;
        order.handler = Workload.class;
        order.number = number;
        order.gift = number % 2 == 0;
        order.aisle = '\u00df';
        order.commit();
    }

    static List<ClassLoader> loadPlugins() throws Exception {
        URL[] classes = {Workload.class.getProtectionDomain().getCodeSource().getLocation()};
        List<ClassLoader> loaders = new ArrayList<>();
        for (String name : new String[] {"tenant", "tenant", null, null}) {
            ClassLoader loader = new URLClassLoader(name, classes, ClassLoader.getPlatformClassLoader());
            Class.forName("Workload$Plugin", true, loader);
            loaders.add(loader);
        }
        return loaders;
    }

    static void contend() throws InterruptedException {
        Thread waiter = new Thread(() -> {
            synchronized (STOCK) {
                garbage = null;
            }
        }, "waiter");
        synchronized (STOCK) {
            waiter.start();
            do {
                Thread.sleep(20);
            } while (waiter.getState() != Thread.State.BLOCKED);
        }
        waiter.join();
    }

    static void endChunk() {
        try (Recording other = new Recording()) {
            other.start();
        }
    }

    static void copy(Path path) throws Exception {
        try (FileOutputStream out = new FileOutputStream(path.toFile())) {
            out.write(new byte[4096]);
        }
        try (FileInputStream in = new FileInputStream(path.toFile())) {
            garbage = in.read(new byte[4096]);
        }
    }

    static void echo() throws Exception {
        try (ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
                Socket client = new Socket(server.getInetAddress(), server.getLocalPort());
                Socket accepted = server.accept()) {
            client.getOutputStream().write(new byte[3]);
            garbage = accepted.getInputStream().read(new byte[3]);
        }
    }

    /** Uses reflection, so that the program builds for JDK 11. */
    static void orderOnVirtualThreads() throws Exception {
        for (int i = 1; i <= 3 && Runtime.version().feature() >= 21; i++) {
            int number = -i;
            Runnable task = () -> order(number);
            ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task)).join();
        }
    }
}
