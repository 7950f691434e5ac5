import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Kafka's Java client with its default settings. Arguments: BOOTSTRAP, then one of
 *
 * <pre>
 * produce TOPIC CODEC    send each line of standard input
 * consume TOPIC COUNT    print the first COUNT values
 * rebalance TOPIC        read a topic of four partitions as members come and go
 * transaction ID         begin to use transactions
 * </pre>
 */
public class JavaClient {
    private static final Duration POLL = Duration.ofMillis(50);
    private static final int PARTITIONS = 4;
    private static final int RECORDS_PER_PHASE = 100;

    private static String bootstrap;

    public static void main(String[] args) throws Exception {
        bootstrap = args[0];
        switch (args[1]) {
            case "produce" -> produce(args[2], args[3]);
            case "consume" -> consume(args[2], Integer.parseInt(args[3]));
            case "rebalance" -> rebalance(args[2]);
            case "transaction" -> producer(Map.of("transactional.id", args[2])).initTransactions();
            default -> throw new IllegalArgumentException(args[1]);
        }
    }

    private static void produce(String topic, String codec) throws Exception {
        var lines = new BufferedReader(new InputStreamReader(System.in)).lines();
        send(
                Map.of("compression.type", codec),
                lines.map(line -> new ProducerRecord<String, String>(topic, line)).toList());
    }

    private static void consume(String topic, int count) {
        try (var consumer = consumer(topic)) {
            while (count > 0) {
                for (var record : consumer.poll(POLL)) {
                    System.out.println(record.value());
                    count--;
                }
            }
        }
    }

    /** Prints "MEMBER VALUE" for each record read. A value is "PHASE-NUMBER". */
    private static void rebalance(String topic) throws Exception {
        var members = new HashMap<String, KafkaConsumer<String, String>>();
        members.put("first", consumer(topic));
        phase(topic, "alone", members);
        members.put("second", consumer(topic));
        phase(topic, "together", members);
        members.remove("first").close();
        phase(topic, "after", members);
        members.remove("second").close();
    }

    private static void phase(
            String topic, String name, Map<String, KafkaConsumer<String, String>> members)
            throws Exception {
        int share = PARTITIONS / members.size();
        while (!members.values().stream().allMatch(m -> m.assignment().size() == share)) {
            poll(members);
        }
        var records = new ArrayList<ProducerRecord<String, String>>();
        for (int i = 0; i < RECORDS_PER_PHASE; i++) {
            records.add(new ProducerRecord<>(topic, i % PARTITIONS, null, name + "-" + i));
        }
        send(Map.of(), records);
        for (int read = 0; read < RECORDS_PER_PHASE; ) {
            read += poll(members);
        }
    }

    private static int poll(Map<String, KafkaConsumer<String, String>> members) {
        int count = 0;
        for (var member : members.entrySet()) {
            for (var record : member.getValue().poll(POLL)) {
                System.out.println(member.getKey() + " " + record.value());
                count++;
            }
        }
        return count;
    }

    private static void send(
            Map<String, Object> settings, List<ProducerRecord<String, String>> records)
            throws Exception {
        try (var producer = producer(settings)) {
            for (Future<?> sent : records.stream().map(producer::send).toList()) {
                sent.get();
            }
        }
    }

    private static KafkaProducer<String, String> producer(Map<String, Object> settings) {
        var all = new HashMap<>(settings);
        all.put("bootstrap.servers", bootstrap);
        return new KafkaProducer<>(all, new StringSerializer(), new StringSerializer());
    }

    /** A member of the group that is named after the topic. */
    private static KafkaConsumer<String, String> consumer(String topic) {
        Map<String, Object> settings =
                Map.of(
                        "bootstrap.servers", bootstrap,
                        "group.id", topic,
                        "auto.offset.reset", "earliest");
        var consumer =
                new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
        consumer.subscribe(List.of(topic));
        return consumer;
    }
}
