import java.util.Map;
import java.util.function.ToLongFunction;

/** One load, as helper.py orders it. Times are in nanoseconds from the load's start. */
record Order(long rate, int burst, long warmup, long round, int rounds, long interval, long overtime,
        long allowedLag, long drainTimeout, long mostMessages, int size, String payload,
        double randomShare, boolean echo, boolean flush) {

    static Order of(Map<String, String> fields) {
        ToLongFunction<String> whole = name -> Long.parseLong(fields.get(name));
        return new Order(whole.applyAsLong("rate"), (int) whole.applyAsLong("burst"),
                whole.applyAsLong("warmup"), whole.applyAsLong("round"), (int) whole.applyAsLong("rounds"),
                whole.applyAsLong("interval"), whole.applyAsLong("overtime"), whole.applyAsLong("allowed_lag"),
                whole.applyAsLong("drain_timeout"), whole.applyAsLong("most_messages"),
                (int) whole.applyAsLong("size"), fields.get("payload"),
                Double.parseDouble(fields.get("random_share")), Boolean.parseBoolean(fields.get("echo")),
                Boolean.parseBoolean(fields.get("flush")));
    }

    /** When measuring ends. */
    long end() {
        return warmup + round * rounds;
    }

    long dueTime(long number) {
        return Math.round((number - number % burst) * 1e9 / rate);
    }

    /** How many messages are due before that time. */
    long countDue(long time) {
        return (long) Math.ceil(time / 1e9 * rate / burst - 1e-6) * burst;
    }
}
