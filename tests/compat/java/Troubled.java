import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;

/** A transport for the peers' helper. Each system property names the message that it mistreats. */
public final class Troubled implements Transport {
    private static final long PAUSE = Long.getLong("pause", -1), DROP = Long.getLong("drop", -1),
            REPEAT = Long.getLong("repeat", -1), DELAY = Long.getLong("delay", -1),
            REFUSE_FROM = Long.getLong("refuseFrom", Long.MAX_VALUE), CRASH = Long.getLong("crash", -1);
    private static final long PAUSE_NANOS = 300_000_000;

    public Troubled(Setup setup) {}

    public Stream open(int stream) {
        Queue<byte[]> queue = new ConcurrentLinkedQueue<>();
        return new Stream() {
            private long taken;
            private byte[] delayed;

            public boolean offer(byte[] message) {
                if (taken >= REFUSE_FROM) {
                    return false;
                }
                long number = taken++;
                if (number == CRASH) {
                    throw new IllegalStateException("the disk is gone");
                }
                if (number == PAUSE) {
                    for (long end = System.nanoTime() + PAUSE_NANOS; System.nanoTime() < end; ) {
                        LockSupport.parkNanos(1_000_000);
                    }
                }
                if (number == DELAY) {
                    delayed = message.clone();
                } else if (number != DROP) {
                    queue.add(message.clone());
                }
                if (number == REPEAT) {
                    queue.add(message.clone());
                }
                if (delayed != null && number > DELAY) {
                    queue.add(delayed);
                    delayed = null;
                }
                return true;
            }

            public boolean poll(Consumer<byte[]> receiver) {
                byte[] message = queue.poll();
                if (message != null) {
                    receiver.accept(message);
                }
                return message != null;
            }
        };
    }

    public void close() {}
}
