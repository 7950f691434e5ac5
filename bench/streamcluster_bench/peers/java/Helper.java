import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Comparator;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.SynchronousQueue;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Helper TRANSPORT DISK_FOLDER MEMORY_FOLDER: runs a load for each line of NAME=VALUE words on
 * standard input, each on a new transport, and answers with a line of JSON.
 */
public final class Helper {
    public static void main(String[] arguments) throws Exception {
        PrintStream reports = System.out;
        System.setOut(System.err); // libraries print there too
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> fail(error));
        BlockingQueue<String> lines = new SynchronousQueue<>();
        new Thread(() -> readOrders(lines)).start();
        while (true) {
            Order order = Order.of(Arrays.stream(lines.take().split(" ")).map(word -> word.split("="))
                    .collect(Collectors.toMap(pair -> pair[0], pair -> pair[1])));
            Path disk = Files.createTempDirectory(Path.of(arguments[1]), "load");
            Path memory = Files.createTempDirectory(Path.of(arguments[2]), "load");
            String report;
            try (Transport transport = (Transport) Class.forName(arguments[0])
                    .getConstructor(Transport.Setup.class)
                    .newInstance(new Transport.Setup(disk, memory, order.size(), order.flush()))) {
                report = new Load(order, transport).run();
            }
            remove(disk);
            remove(memory);
            reports.println(report);
        }
    }

    /** On its own thread, so that a load ends as soon as whoever ordered it is gone. */
    private static void readOrders(BlockingQueue<String> lines) {
        try (BufferedReader input = new BufferedReader(new InputStreamReader(System.in))) {
            for (String line; (line = input.readLine()) != null; ) {
                lines.put(line);
            }
        } catch (IOException | InterruptedException error) {
            fail(error);
        }
        Runtime.getRuntime().halt(0);
    }

    /** The last line of standard error names the cause. */
    static synchronized void fail(Throwable error) {
        error.printStackTrace();
        while (error.getCause() != null) {
            error = error.getCause();
        }
        System.err.println(error.toString().replace('\n', ' '));
        Runtime.getRuntime().halt(1);
    }

    private static void remove(Path folder) throws IOException {
        try (Stream<Path> paths = Files.walk(folder)) {
            for (Path path : paths.sorted(Comparator.reverseOrder()).toList()) {
                Files.delete(path);
            }
        }
    }
}
