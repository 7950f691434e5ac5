import java.nio.file.Path;
import java.util.function.Consumer;

/** What is measured. An implementation has a public constructor that takes a {@link Setup}. */
public interface Transport extends AutoCloseable {
    /** Both folders are empty: one on the disk, and one in memory where the system has such. */
    record Setup(Path disk, Path memory, int size, boolean flush) {}

    /** One way for messages of the setup's size. One thread offers, and another polls. */
    interface Stream {
        /** False if there is no room for it yet. */
        boolean offer(byte[] message);

        /** Hands over what has arrived, in an array that it may reuse. False if nothing has. */
        boolean poll(Consumer<byte[]> receiver);
    }

    Stream open(int number) throws Exception;
}
