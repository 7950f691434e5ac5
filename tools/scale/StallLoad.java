import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** The load of stall_load.py, which describes it, on Kafka's Java client. */
public class StallLoad {
    /** The longest delay since the last look, and the newest record seen in each partition. */
    static class Delays {
        final AtomicLong longest = new AtomicLong();
        final AtomicLongArray newest;

        Delays(int partitions) {
            newest = new AtomicLongArray(partitions);
        }

        void note(int partition, long due) {
            longest.accumulateAndGet(now() - due, Math::max);
            newest.accumulateAndGet(partition, due, Math::max);
        }

        double takeAfter(long moment) {
            for (int partition = 0; partition < newest.length(); partition++) {
                while (newest.get(partition) <= moment) {
                    LockSupport.parkNanos(5_000_000);
                }
            }
            return longest.getAndSet(0) / 1e9;
        }
    }

    static final long START = System.nanoTime();

    static long now() {
        return System.nanoTime() - START;
    }

    static void produce(String bootstrap, String topic, long pauseNanos, Delays delays) {
        var bytes = new ByteArraySerializer();
        var producer = new KafkaProducer<>(Map.of("bootstrap.servers", bootstrap), bytes, bytes);
        for (long due = now(); ; due += pauseNanos) {
            LockSupport.parkNanos(due - now());
            long stamp = due;
            byte[] value = ByteBuffer.allocate(100).putLong(stamp).array();
            for (int partition = 0; partition < delays.newest.length(); partition++) {
                producer.send(new ProducerRecord<>(topic, partition, null, value), (at, error) -> {
                    if (error != null) {
                        fail(error);
                    }
                    delays.note(at.partition(), stamp);
                });
            }
        }
    }

    static void consume(String bootstrap, String topic, boolean awaitsCommits, Delays delays) {
        Map<String, Object> config = Map.of(
                "bootstrap.servers", bootstrap,
                "group.id", topic + "-" + awaitsCommits,
                "enable.auto.commit", !awaitsCommits);
        var bytes = new ByteArrayDeserializer();
        var consumer = new KafkaConsumer<>(config, bytes, bytes);
        consumer.subscribe(List.of(topic));
        while (true) {
            var records = consumer.poll(Duration.ofMillis(100));
            for (var record : records) {
                delays.note(record.partition(), ByteBuffer.wrap(record.value()).getLong());
            }
            if (awaitsCommits && !records.isEmpty()) {
                consumer.commitSync();
            }
        }
    }

    static void fail(Throwable error) {
        System.err.println(error);
        Runtime.getRuntime().halt(1);
    }

    public static void main(String[] arguments) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> fail(error));
        String bootstrap = arguments[0];
        String topic = arguments[1];
        int partitions = Integer.parseInt(arguments[2]);
        long pauseNanos = (long) (Double.parseDouble(arguments[3]) * 1e9);
        Delays acknowledged = new Delays(partitions);
        Delays read = new Delays(partitions);
        Delays committed = new Delays(partitions);
        new Thread(() -> produce(bootstrap, topic, pauseNanos, acknowledged)).start();
        new Thread(() -> consume(bootstrap, topic, false, read)).start();
        new Thread(() -> consume(bootstrap, topic, true, committed)).start();
        var input = new BufferedReader(new InputStreamReader(System.in));
        while (input.readLine() != null) {
            long moment = now();
            System.out.printf(
                    Locale.ROOT,
                    "%f %f %f%n",
                    acknowledged.takeAfter(moment),
                    read.takeAfter(moment),
                    committed.takeAfter(moment));
        }
        Runtime.getRuntime().halt(0);
    }
}
