import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import net.openhft.chronicle.core.io.BackgroundResourceReleaser;
import net.openhft.chronicle.queue.ChronicleQueue;
import net.openhft.chronicle.queue.ExcerptAppender;
import net.openhft.chronicle.queue.ExcerptTailer;
import net.openhft.chronicle.wire.DocumentContext;

/** Chronicle Queue: an appender and a tailer on one memory-mapped file. */
public final class Chronicle implements Transport {
    private final Setup setup;
    private final List<ChronicleQueue> queues = new ArrayList<>();

    public Chronicle(Setup setup) {
        this.setup = setup;
    }

    public Stream open(int number) {
        ChronicleQueue queue = ChronicleQueue.singleBuilder(setup.disk().resolve("queue-" + number)).build();
        queues.add(queue);
        return new Stream() {
            private final byte[] incoming = new byte[setup.size()];
            // Each belongs to the thread that makes it.
            private ExcerptAppender appender;
            private ExcerptTailer tailer;

            public boolean offer(byte[] message) {
                if (appender == null) {
                    appender = queue.acquireAppender();
                }
                try (DocumentContext document = appender.writingDocument()) {
                    document.wire().bytes().write(message);
                }
                return true;
            }

            public boolean poll(Consumer<byte[]> receiver) {
                if (tailer == null) {
                    tailer = queue.createTailer();
                }
                try (DocumentContext document = tailer.readingDocument()) {
                    if (!document.isPresent()) {
                        return false;
                    }
                    document.wire().bytes().read(incoming);
                }
                receiver.accept(incoming);
                return true;
            }
        };
    }

    public void close() {
        queues.forEach(ChronicleQueue::close);
        BackgroundResourceReleaser.releasePendingResources();
    }
}
