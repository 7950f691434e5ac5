import com.sun.management.OperatingSystemMXBean;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;

/**
 * Sends each message when it is due, whatever became of the earlier ones, and accounts for all.
 *
 * <p>A thread with nothing to do yields and never sleeps: it answers as fast as one that spins
 * while it has a core to itself, and lets the others run where there are more threads than cores.
 */
final class Load {
    private static final long LEAD_NANOS = 20_000_000, DRAIN_POLL_MILLIS = 20;
    private static final OperatingSystemMXBean SYSTEM =
            (OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean();

    private final Order order;
    private final Transport.Stream out, back;
    private final Payload encoder, decoder;
    private final Timings produced, consumed;
    private final long mostMessages;
    private final long[] seen;
    private final AtomicLong received = new AtomicLong();
    private long start, sent, highest = -1, duplicated, reordered;
    private boolean caughtUp;
    private volatile boolean isOver;

    Load(Order order, Transport transport) throws Exception {
        this.order = order;
        out = transport.open(0);
        back = order.echo() ? transport.open(1) : out;
        encoder = Payload.of(order.payload(), order.size(), order.randomShare());
        decoder = Payload.of(order.payload(), order.size(), order.randomShare());
        produced = new Timings(order);
        consumed = new Timings(order);
        mostMessages = Math.min(order.mostMessages(), order.countDue(order.end() + order.overtime()) + 1);
        seen = new long[Math.toIntExact(mostMessages / Long.SIZE + 1)];
    }

    /** Returns the report, as JSON. */
    String run() throws InterruptedException {
        SYSTEM.getProcessCpuTime();
        System.gc(); // or the first collection under load would copy all of the above
        start = System.nanoTime() + LEAD_NANOS;
        List<Thread> readers = new ArrayList<>(List.of(started(() -> read(back, this::receive))));
        if (order.echo()) {
            readers.add(started(() -> read(out, this::sendBack)));
        }
        Thread sender = started(this::send);
        long cpu = -cpuAt(order.warmup()) + cpuAt(order.end());
        sender.join();
        drain();
        isOver = true;
        for (Thread reader : readers) {
            reader.join();
        }
        return "{\"sent\":" + sent + ",\"received\":" + received + ",\"duplicated\":" + duplicated
                + ",\"reordered\":" + reordered + ",\"caught_up\":" + caughtUp + ",\"cpu_nanos\":" + cpu
                + ",\"produced\":" + produced.json() + ",\"consumed\":" + consumed.json() + "}";
    }

    private static Thread started(Runnable work) {
        Thread thread = new Thread(work);
        thread.start();
        return thread;
    }

    private long now() {
        return System.nanoTime() - start;
    }

    private long cpuAt(long time) throws InterruptedException {
        TimeUnit.NANOSECONDS.sleep(time - now());
        return SYSTEM.getProcessCpuTime();
    }

    private void send() {
        long count = 0, measured = order.countDue(order.end());
        while (count < mostMessages && sendOne(count, count >= measured)) {
            count++;
        }
        sent = count;
    }

    /** Past the measured messages the load stays on only until the receiver has caught up. */
    private boolean sendOne(long number, boolean isOvertime) {
        long due = order.dueTime(number), now;
        long deadline = order.end() + order.overtime() + order.allowedLag();
        while ((now = now()) < due) {
            Thread.yield();
        }
        if (isOvertime && now - order.dueTime(received.get()) <= order.allowedLag()) {
            caughtUp = true;
            return false;
        }
        if (now > deadline) {
            return false;
        }
        byte[] message = encoder.encode(number, due);
        while (!out.offer(message)) {
            if (now() > deadline) {
                return false;
            }
            Thread.yield();
        }
        produced.add(due, now());
        return true;
    }

    private void read(Transport.Stream stream, Consumer<byte[]> receiver) {
        while (!isOver) {
            if (!stream.poll(receiver)) {
                Thread.yield();
            }
        }
    }

    private void sendBack(byte[] message) {
        while (!back.offer(message) && !isOver) {
            Thread.yield();
        }
    }

    private void receive(byte[] message) {
        decoder.decode(message);
        long now = now(), number = decoder.number, bit = 1L << number;
        if (number < 0 || number >= mostMessages || decoder.due != order.dueTime(number)) {
            throw new IllegalStateException("a message came back that was never sent");
        }
        int word = (int) (number / Long.SIZE);
        if ((seen[word] & bit) != 0) {
            duplicated++;
            return;
        }
        seen[word] |= bit;
        if (number < highest) {
            reordered++;
        }
        highest = Math.max(highest, number);
        consumed.add(decoder.due, now);
        received.lazySet(received.get() + 1);
    }

    /** Reads on a little after the last message, which a duplicate may follow. */
    private void drain() throws InterruptedException {
        long best = -1, deadline = 0;
        do {
            if (received.get() > best) {
                best = received.get();
                deadline = now() + order.drainTimeout();
            }
            Thread.sleep(DRAIN_POLL_MILLIS);
        } while (best < sent && (now() < deadline || received.get() > best));
    }
}
