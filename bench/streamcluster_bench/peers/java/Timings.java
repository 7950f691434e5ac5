import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Base64;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.HdrHistogram.Histogram;

/** The latencies that one thread sees. All is allocated beforehand, and reported afterwards. */
final class Timings {
    /** As in measure/histogram.py. */
    private static final long HIGHEST_MICROS = (1L << 37) - 1;

    private static final class Tally {
        final Histogram histogram = new Histogram(1, HIGHEST_MICROS, 3);
        long sum, max;

        void add(long micros) {
            histogram.recordValue(micros);
            sum += micros;
            max = Math.max(max, micros);
        }

        String json() {
            ByteBuffer buffer = ByteBuffer.allocate(histogram.getNeededByteBufferCapacity());
            int length = histogram.encodeIntoCompressedByteBuffer(buffer);
            String text = Base64.getEncoder().encodeToString(Arrays.copyOf(buffer.array(), length));
            return "{\"encoded\":\"" + text + "\",\"sum\":" + sum + ",\"max\":" + max + "}";
        }
    }

    private final Order order;
    /** A message belongs to the round in which it was due, and the interval in which it arrived. */
    private final Tally[] rounds, intervals;
    private final long[] arrivals;
    private long arrivedEarlier;
    /** Takes the warm-up, so that the code that measures is compiled by the time it counts. */
    private final Tally unmeasured = new Tally();

    Timings(Order order) {
        this.order = order;
        rounds = tallies(order.rounds());
        intervals = tallies((order.end() - order.warmup() - 1) / order.interval() + 1);
        arrivals = new long[order.rounds()];
    }

    private static Tally[] tallies(long count) {
        return Stream.generate(Tally::new).limit(count).toArray(Tally[]::new);
    }

    void add(long due, long now) {
        // Rounded up, so that nothing is said to take no time.
        long micros = (now - due + 999) / 1000;
        (isMeasured(due) ? rounds[index(due, order.round())] : unmeasured).add(micros);
        (isMeasured(now) ? intervals[index(now, order.interval())] : unmeasured).add(micros);
        if (isMeasured(now)) {
            arrivals[index(now, order.round())]++;
        } else if (now < order.warmup()) {
            arrivedEarlier++;
        }
    }

    private boolean isMeasured(long time) {
        return time >= order.warmup() && time < order.end();
    }

    private int index(long time, long length) {
        return (int) ((time - order.warmup()) / length);
    }

    String json() {
        return "{\"rounds\":" + json(rounds) + ",\"intervals\":" + json(intervals)
                + ",\"arrivals\":" + Arrays.toString(arrivals) + ",\"arrived_earlier\":" + arrivedEarlier + "}";
    }

    private static String json(Tally[] tallies) {
        return Arrays.stream(tallies).map(Tally::json).collect(Collectors.joining(",", "[", "]"));
    }
}
