import java.util.Properties;
import java.util.concurrent.CountDownLatch;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.processor.StateRestoreListener;

/**
 * Counts the values of the topic "words" in a RocksDB store, exactly once, and writes every step of
 * each count to "counts". Arguments: BOOTSTRAP STATE_FOLDER [SETTING VALUE]... Any failure ends it.
 */
public class WordCounts {
    public static void main(String[] args) throws InterruptedException {
        var settings = new Properties();
        settings.put("bootstrap.servers", args[0]);
        settings.put("state.dir", args[1]);
        settings.put("application.id", "word-counts");
        settings.put("processing.guarantee", "exactly_once_v2");
        settings.put("default.key.serde", Serdes.StringSerde.class);
        settings.put("default.value.serde", Serdes.StringSerde.class);
        settings.put("statestore.cache.max.bytes", 0);
        settings.put("repartition.purge.interval.ms", 1000);
        settings.put("num.stream.threads", 2);
        settings.put("session.timeout.ms", 10_000);
        settings.put("heartbeat.interval.ms", 500);
        for (int i = 2; i < args.length; i += 2) {
            settings.put(args[i], args[i + 1]);
        }

        var topology = new StreamsBuilder();
        topology.<String, String>stream("words")
                .groupBy((key, word) -> word)
                .count(Materialized.as("store"))
                .toStream()
                .mapValues(count -> count.toString())
                .to("counts");

        var streams = new KafkaStreams(topology.build(), settings);
        var failed = new CountDownLatch(1);
        streams.setStateListener(
                (state, before) -> {
                    if (state == KafkaStreams.State.PENDING_ERROR) {
                        failed.countDown();
                    }
                });
        streams.setGlobalStateRestoreListener(new Restores());
        streams.start();
        failed.await();
        System.exit(1);
    }

    private static class Restores implements StateRestoreListener {
        @Override
        public void onRestoreStart(TopicPartition place, String store, long start, long end) {}

        @Override
        public void onBatchRestored(TopicPartition place, String store, long end, long count) {
            System.out.println("restored " + count + " records of " + place);
        }

        @Override
        public void onRestoreEnd(TopicPartition place, String store, long count) {}
    }
}
