import com.google.protobuf.CodedInputStream;
import com.google.protobuf.CodedOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Random;

/** Messages that carry their number and due time. Each thread has its own instance. */
abstract class Payload {
    static final int STAMP_SIZE = 16;
    private static final int POOL_BYTES = 1 << 20;

    /** Of the message that was decoded last. */
    long number, due;

    /** The next call may overwrite it. */
    abstract byte[] encode(long number, long due);

    abstract void decode(byte[] message);

    static Payload of(String kind, int size, double randomShare) {
        return kind.equals("protobuf") ? new Protobuf(size, randomShare) : new Plain(size, randomShare);
    }

    private static byte[] body(Random random, int size, double randomShare) {
        byte[] noise = new byte[(int) Math.round(size * randomShare)];
        random.nextBytes(noise);
        return Arrays.copyOf(noise, size);
    }

    void readStamp(byte[] bytes) {
        ByteBuffer stamp = ByteBuffer.wrap(bytes);
        number = stamp.getLong(0);
        due = stamp.getLong(Long.BYTES);
    }

    static byte[] stamped(byte[] bytes, long number, long due) {
        ByteBuffer.wrap(bytes).putLong(0, number).putLong(Long.BYTES, due);
        return bytes;
    }

    private static final class Plain extends Payload {
        private final byte[][] pool;

        Plain(int size, double randomShare) {
            Random random = new Random();
            pool = new byte[POOL_BYTES / size + 1][];
            Arrays.setAll(pool, index -> body(random, size, randomShare));
        }

        byte[] encode(long number, long due) {
            return stamped(pool[(int) (number % pool.length)], number, due);
        }

        void decode(byte[] message) {
            readStamp(message);
        }
    }

    /** The order of load/protobuf.py, with every field written and read as generated code does. */
    private static final class Protobuf extends Payload {
        private record Order(String symbol, double price, int quantity, long account, byte[] note) {}

        private static final int BYTES_BEFORE_NOTE = 47;
        private final Order[] pool;
        private final byte[] stamp = new byte[STAMP_SIZE], message;
        /** Kept, so that the compiler cannot drop the decoding. */
        Order decoded;

        Protobuf(int size, double randomShare) {
            Random random = new Random();
            int room = size - BYTES_BEFORE_NOTE - 1;
            int note = room - CodedOutputStream.computeUInt32SizeNoTag(room);
            // The symbol makes up a byte that the note's length may turn out not to need.
            String symbol = "X".repeat(4 + room - note - CodedOutputStream.computeUInt32SizeNoTag(note));
            message = new byte[size];
            pool = new Order[POOL_BYTES / size + 1];
            Arrays.setAll(pool, index -> new Order(symbol, random.nextDouble(1, 1000),
                    random.nextInt(10_000), random.nextLong(1L << 40), body(random, note, randomShare)));
        }

        byte[] encode(long number, long due) {
            Order order = pool[(int) (number % pool.length)];
            CodedOutputStream out = CodedOutputStream.newInstance(message);
            try {
                out.writeByteArray(1, stamped(stamp, number, due));
                out.writeString(2, order.symbol);
                out.writeDouble(3, order.price);
                out.writeFixed32(4, order.quantity);
                out.writeFixed64(5, order.account);
                out.writeByteArray(6, order.note);
            } catch (IOException error) {
                throw new UncheckedIOException(error);
            }
            out.checkNoSpaceLeft();
            return message;
        }

        void decode(byte[] bytes) {
            CodedInputStream in = CodedInputStream.newInstance(bytes);
            try {
                readStamp(field(in, 1).readByteArray());
                decoded = new Order(field(in, 2).readString(), field(in, 3).readDouble(),
                        field(in, 4).readFixed32(), field(in, 5).readFixed64(), field(in, 6).readByteArray());
            } catch (IOException error) {
                throw new UncheckedIOException(error);
            }
        }

        private static CodedInputStream field(CodedInputStream in, int number) throws IOException {
            if (in.readTag() >>> 3 != number) {
                throw new IOException("a message came back without field " + number);
            }
            return in;
        }
    }
}
