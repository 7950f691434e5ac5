import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import org.HdrHistogram.ConcurrentHistogram;
import org.HdrHistogram.Histogram;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * The omb-100k shape with keys, on Kafka's Java client. One JVM serves every round of both sides,
 * so it is equally warm for each. It answers each line of its input with one line of JSON:
 *
 * <pre>open BOOTSTRAP TOPIC PARTITIONS | run RATE SECONDS | close</pre>
 */
public class KeyedLoad {
    static final int CLIENTS = 8;
    static final int KEYS = 10_000;
    static final int KEY_SIZE = 8;
    static final int VALUE_SIZE = 1024;
    static final int RECORD_FRAMING = 9;
    static final int BATCH_HEADER = 61;
    static final long PATIENCE_NANOS = 60_000_000_000L;

    /** One stretch of load. Record n is due n / rate seconds after the start. */
    static class Run {
        final long start = System.nanoTime();
        final long rate;
        final AtomicInteger acknowledged = new AtomicInteger();
        final AtomicInteger failed = new AtomicInteger();
        final AtomicInteger received = new AtomicInteger();
        final BitSet seen = new BitSet();
        final Histogram publish = new ConcurrentHistogram(3_600_000_000L, 3);
        final Histogram endToEnd = new ConcurrentHistogram(3_600_000_000L, 3);

        Run(long rate) {
            this.rate = rate;
        }

        long nanosLate(int number) {
            return System.nanoTime() - start - number * 1_000_000_000L / rate;
        }

        void answered(int number, Exception error) {
            if (error == null) {
                publish.recordValue(nanosLate(number) / 1000);
            }
            (error == null ? acknowledged : failed).incrementAndGet();
        }

        synchronized void arrived(int number) {
            if (!seen.get(number)) {
                seen.set(number);
                endToEnd.recordValue(nanosLate(number) / 1000);
                received.incrementAndGet();
            }
        }
    }

    final String topic;
    final byte[][] keys = new byte[KEYS][];
    final byte[][] values = new byte[1000][VALUE_SIZE];
    final List<KafkaProducer<byte[], byte[]>> producers = new ArrayList<>();
    final List<Thread> consumers = new ArrayList<>();
    final AtomicIntegerArray assigned = new AtomicIntegerArray(CLIENTS);
    volatile Run current;
    volatile boolean closing;

    KeyedLoad(String bootstrap, String topic, int partitions) {
        this.topic = topic;
        Random random = new Random(1);
        for (int i = 0; i < KEYS; i++) {
            keys[i] = new byte[KEY_SIZE];
            random.nextBytes(keys[i]);
        }
        for (byte[] value : values) {
            random.nextBytes(value);
        }
        for (int i = 0; i < CLIENTS; i++) {
            int index = i;
            producers.add(producer(bootstrap));
            producers.get(i).partitionsFor(topic);
            consumers.add(new Thread(() -> consume(bootstrap, index)));
            consumers.get(i).start();
        }
        if (!waitUntil(() -> isBalanced(partitions / CLIENTS))) {
            throw new IllegalStateException("the consumer group did not settle");
        }
    }

    static KafkaProducer<byte[], byte[]> producer(String bootstrap) {
        Map<String, Object> config = Map.of(
                "bootstrap.servers", bootstrap,
                "acks", "1",
                "enable.idempotence", false,
                "linger.ms", 1,
                "batch.size", 131_072,
                "max.in.flight.requests.per.connection", 5,
                "metrics.sample.window.ms", 86_400_000); // so that averages span the whole round
        return new KafkaProducer<>(config, new ByteArraySerializer(), new ByteArraySerializer());
    }

    void consume(String bootstrap, int index) {
        Map<String, Object> config = Map.of(
                "bootstrap.servers", bootstrap,
                "group.id", topic,
                "auto.offset.reset", "earliest",
                "auto.commit.interval.ms", 5_000,
                "heartbeat.interval.ms", 1_000,
                "max.partition.fetch.bytes", 1_048_576);
        var bytes = new ByteArrayDeserializer();
        try (var consumer = new KafkaConsumer<>(config, bytes, bytes)) {
            consumer.subscribe(List.of(topic));
            while (!closing) {
                for (var record : consumer.poll(Duration.ofMillis(200))) {
                    ByteBuffer stamp = ByteBuffer.wrap(record.value());
                    Run run = current;
                    if (stamp.getLong() == run.start) {
                        run.arrived(stamp.getInt());
                    }
                }
                assigned.set(index, consumer.assignment().size());
            }
        }
    }

    boolean isBalanced(int share) {
        for (int i = 0; i < CLIENTS; i++) {
            if (assigned.get(i) != share) {
                return false;
            }
        }
        return true;
    }

    String run(long rate, double seconds) {
        Run run = new Run(rate);
        current = run;
        int planned = Math.toIntExact(Math.round(rate * seconds));
        int sent = 0;
        // A side that falls far behind has missed the rate; there is no need to send it the rest.
        for (; sent < planned && run.nanosLate(sent) < seconds * 1e9; sent++) {
            int number = sent;
            for (long late; (late = run.nanosLate(number)) < 0; ) {
                LockSupport.parkNanos(-late);
            }
            byte[] value = values[number % values.length];
            ByteBuffer.wrap(value).putLong(run.start).putInt(number);
            var record = new ProducerRecord<>(topic, keys[number / CLIENTS % KEYS], value);
            producers.get(number % CLIENTS).send(record, (at, error) -> run.answered(number, error));
        }
        int total = sent;
        waitUntil(() -> run.acknowledged.get() + run.failed.get() == total
                && run.received.get() >= run.acknowledged.get());
        return String.format(
                Locale.ROOT,
                "{\"planned\": %d, \"acknowledged\": %d, \"received\": %d, \"seconds\": %f, "
                        + "\"recordsPerBatch\": %f, \"publishMs\": %s, \"endToEndMs\": %s}",
                planned,
                run.acknowledged.get(),
                run.received.get(),
                (System.nanoTime() - run.start) / 1e9,
                recordsPerBatch(),
                percentiles(run.publish),
                percentiles(run.endToEnd));
    }

    double recordsPerBatch() {
        double batchSize = producers.stream()
                .flatMap(producer -> producer.metrics().values().stream())
                .filter(metric -> metric.metricName().name().equals("batch-size-avg"))
                .mapToDouble(metric -> (Double) metric.metricValue())
                .filter(Double::isFinite)
                .average()
                .orElse(BATCH_HEADER);
        return (batchSize - BATCH_HEADER) / (KEY_SIZE + VALUE_SIZE + RECORD_FRAMING);
    }

    static String percentiles(Histogram micros) {
        return String.format(
                Locale.ROOT,
                "{\"p50\": %f, \"p99\": %f}",
                micros.getValueAtPercentile(50) / 1e3,
                micros.getValueAtPercentile(99) / 1e3);
    }

    static boolean waitUntil(BooleanSupplier isDone) {
        long start = System.nanoTime();
        while (!isDone.getAsBoolean()) {
            if (System.nanoTime() - start > PATIENCE_NANOS) {
                return false;
            }
            LockSupport.parkNanos(5_000_000);
        }
        return true;
    }

    void close() throws InterruptedException {
        closing = true;
        producers.forEach(producer -> producer.close(Duration.ofSeconds(1)));
        for (Thread consumer : consumers) {
            consumer.join();
        }
    }

    public static void main(String[] arguments) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
            error.printStackTrace();
            System.exit(1);
        });
        var input = new BufferedReader(new InputStreamReader(System.in));
        KeyedLoad load = null;
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            String answer = "{}";
            switch (words[0]) {
                case "open" -> load = new KeyedLoad(words[1], words[2], Integer.parseInt(words[3]));
                case "run" -> answer = load.run(Long.parseLong(words[1]), Double.parseDouble(words[2]));
                case "close" -> load.close();
                default -> throw new IllegalArgumentException(line);
            }
            System.out.println(answer);
        }
        System.exit(0);
    }
}
