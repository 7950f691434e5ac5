import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Kafka's Java client, taking the orders that clients.py describes. The argument is BOOTSTRAP. */
public class JavaClient {
    private static final Duration POLL = Duration.ofMillis(20);

    private final String bootstrap;
    private final Map<String, KafkaConsumer<String, String>> consumers = new HashMap<>();
    private final Map<String, KafkaProducer<String, String>> producers = new HashMap<>();

    private JavaClient(String bootstrap) {
        this.bootstrap = bootstrap;
    }

    public static void main(String[] args) throws Exception {
        var client = new JavaClient(args[0]);
        var lines = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = lines.readLine()) != null; ) {
            var answer = new ArrayList<>(List.of("ok"));
            try {
                client.obey(line.split("\t"), answer);
                System.out.println(String.join("\t", answer));
            } catch (Exception error) {
                error.printStackTrace();
                System.out.println(error.toString().replace('\n', ' '));
            }
        }
    }

    private void obey(String[] words, List<String> answer) throws Exception {
        switch (words[0]) {
            case "produce" -> {
                var values = List.of(words).subList(4, words.length);
                produce(words[1], Integer.parseInt(words[2]), words[3], values);
            }
            case "join" -> join(words[1], words[2], words[3], true);
            case "join_to_copy" -> {
                join(words[1], words[2], words[3], false);
                producers.put(words[1], producer("transactional.id", words[2]));
                producers.get(words[1]).initTransactions();
            }
            case "poll" -> consumers.get(words[1]).poll(POLL).forEach(r -> answer.add(r.value()));
            case "copy" -> copy(words[1], words[2], Integer.parseInt(words[3]), words[4]);
            case "leave" -> {
                consumers.remove(words[1]).close();
                if (producers.containsKey(words[1])) {
                    producers.remove(words[1]).close();
                }
            }
            default -> throw new IllegalArgumentException(words[0]);
        }
    }

    private void produce(String topic, int partitions, String codec, List<String> values)
            throws Exception {
        var records = new ArrayList<ProducerRecord<String, String>>();
        for (var value : values) {
            records.add(new ProducerRecord<>(topic, records.size() % partitions, null, value));
        }
        try (var producer = producer("compression.type", codec)) {
            send(producer, records);
        }
    }

    private void join(String name, String topic, String protocol, boolean commits) {
        var settings = new HashMap<String, Object>();
        settings.put("bootstrap.servers", bootstrap);
        settings.put("group.id", topic);
        settings.put("group.protocol", protocol);
        settings.put("auto.offset.reset", "earliest");
        settings.put("isolation.level", "read_committed");
        settings.put("enable.auto.commit", commits);
        settings.put("fetch.max.wait.ms", 100);
        if (protocol.equals("classic")) {
            settings.put("heartbeat.interval.ms", 100);
        }
        var consumer =
                new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
        consumer.subscribe(List.of(topic));
        consumers.put(name, consumer);
    }

    private void copy(String name, String target, int count, String ending) throws Exception {
        var consumer = consumers.get(name);
        var producer = producers.get(name);
        var read = new ArrayList<ConsumerRecord<String, String>>();
        while (read.size() < count) {
            consumer.poll(POLL).forEach(read::add);
        }
        var starts = new HashMap<TopicPartition, Long>();
        var ends = new HashMap<TopicPartition, OffsetAndMetadata>();
        var copies = new ArrayList<ProducerRecord<String, String>>();
        for (var record : read) {
            var place = new TopicPartition(record.topic(), record.partition());
            starts.putIfAbsent(place, record.offset());
            ends.put(place, new OffsetAndMetadata(record.offset() + 1));
            var value = ending + "-" + record.value();
            copies.add(new ProducerRecord<>(target, record.partition(), null, value));
        }
        producer.beginTransaction();
        send(producer, copies);
        producer.sendOffsetsToTransaction(ends, consumer.groupMetadata());
        if (ending.equals("commit")) {
            producer.commitTransaction();
        } else {
            producer.abortTransaction();
            starts.forEach(consumer::seek);
        }
    }

    private static void send(
            KafkaProducer<String, String> producer, List<ProducerRecord<String, String>> records)
            throws Exception {
        for (Future<?> sent : records.stream().map(producer::send).toList()) {
            sent.get();
        }
    }

    private KafkaProducer<String, String> producer(String setting, String value) {
        Map<String, Object> settings = Map.of("bootstrap.servers", bootstrap, setting, value);
        return new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
    }
}
