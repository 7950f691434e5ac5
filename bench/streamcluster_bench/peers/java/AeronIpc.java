import io.aeron.Aeron;
import io.aeron.ExclusivePublication;
import io.aeron.FragmentAssembler;
import io.aeron.Publication;
import io.aeron.Subscription;
import io.aeron.driver.MediaDriver;
import io.aeron.driver.ThreadingMode;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.agrona.concurrent.SleepingMillisIdleStrategy;
import org.agrona.concurrent.UnsafeBuffer;

/** Aeron through shared memory. */
public class AeronIpc implements Transport {
    static final String CHANNEL = "aeron:ipc?term-length=16m";
    static final int FIRST_STREAM = 1000;
    /** A busy machine must show as latency, and not as a client that is taken for dead. */
    static final long PATIENCE_NANOS = TimeUnit.SECONDS.toNanos(60);
    private static final int FRAGMENTS_PER_POLL = 16;

    final Aeron aeron;
    private final MediaDriver driver;
    private final int size;

    public AeronIpc(Setup setup) {
        size = setup.size();
        // No IPC message passes through the driver, so its one thread can leave the cores to others.
        driver = MediaDriver.launch(new MediaDriver.Context()
                .aeronDirectoryName(setup.memory().resolve("aeron").toString())
                .threadingMode(ThreadingMode.SHARED)
                .sharedIdleStrategy(new SleepingMillisIdleStrategy(1))
                .termBufferSparseFile(false)
                .clientLivenessTimeoutNs(PATIENCE_NANOS)
                .publicationUnblockTimeoutNs(2 * PATIENCE_NANOS)
                .errorHandler(Helper::fail));
        aeron = Aeron.connect(new Aeron.Context()
                .aeronDirectoryName(driver.aeronDirectoryName())
                .driverTimeoutMs(TimeUnit.NANOSECONDS.toMillis(PATIENCE_NANOS))
                .preTouchMappedMemory(true)
                .errorHandler(Helper::fail));
    }

    Subscription subscribe(ExclusivePublication publication) throws InterruptedException {
        return aeron.addSubscription(CHANNEL, publication.streamId());
    }

    public Stream open(int number) throws InterruptedException {
        ExclusivePublication publication = aeron.addExclusivePublication(CHANNEL, FIRST_STREAM + number);
        Subscription subscription = subscribe(publication);
        await(() -> publication.isConnected() && subscription.isConnected(), "a stream to connect");
        return new Stream() {
            private final UnsafeBuffer outgoing = new UnsafeBuffer();
            private final byte[] incoming = new byte[size];
            private Consumer<byte[]> receiver;
            private final FragmentAssembler assembler = new FragmentAssembler((buffer, offset, length, header) -> {
                buffer.getBytes(offset, incoming, 0, length);
                receiver.accept(incoming);
            });

            public boolean offer(byte[] message) {
                outgoing.wrap(message);
                long position = publication.offer(outgoing);
                if (position < 0 && position != Publication.BACK_PRESSURED && position != Publication.ADMIN_ACTION) {
                    throw new IllegalStateException("Aeron refused a message: " + Publication.errorString(position));
                }
                return position > 0;
            }

            public boolean poll(Consumer<byte[]> to) {
                if (receiver != to) { // a store on each poll would take the sender's cache line
                    receiver = to;
                }
                return subscription.poll(assembler, FRAGMENTS_PER_POLL) > 0;
            }
        };
    }

    static void await(BooleanSupplier isDone, String what) throws InterruptedException {
        long start = System.nanoTime();
        while (!isDone.getAsBoolean()) {
            if (System.nanoTime() - start > PATIENCE_NANOS) {
                throw new IllegalStateException("Aeron took too long for " + what);
            }
            Thread.sleep(1);
        }
    }

    public void close() {
        aeron.close();
        driver.close();
    }
}
