import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.InvocationTargetException;
import java.util.Arrays;
import java.util.Base64;
import org.apache.kafka.common.utils.internals.Exit;

/**
 * Runs Kafka's tools one after another, since starting a JVM costs more than most of them do.
 * Each line of input is a main class and its arguments. The answer is "ok", the exit code, and the
 * standard output and error in Base64.
 */
public class ToolHost {
    private static final ByteArrayOutputStream OUT = new ByteArrayOutputStream();
    private static final ByteArrayOutputStream ERR = new ByteArrayOutputStream();

    private static String answer;

    private static class Exited extends Error {}

    public static void main(String[] args) throws Exception {
        var answers = System.out;
        System.setOut(new PrintStream(OUT, true));
        System.setErr(new PrintStream(ERR, true));
        Exit.setExitProcedure(
                (code, message) -> {
                    finish(code);
                    throw new Exited();
                });
        var lines = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = lines.readLine()) != null; ) {
            run(line.split("\t"));
            answers.println(answer);
        }
    }

    private static void run(String[] words) throws ReflectiveOperationException {
        answer = null;
        OUT.reset();
        ERR.reset();
        Object arguments = Arrays.copyOfRange(words, 1, words.length);
        try {
            Class.forName(words[0]).getMethod("main", String[].class).invoke(null, arguments);
            finish(0);
        } catch (InvocationTargetException thrown) {
            thrown.getCause().printStackTrace();
            finish(1);
        }
    }

    /** Only the first call counts: a JVM of its own would have ended there. */
    private static void finish(int code) {
        if (answer == null) {
            answer = String.join("\t", "ok", String.valueOf(code), encoded(OUT), encoded(ERR));
        }
    }

    private static String encoded(ByteArrayOutputStream stream) {
        return Base64.getEncoder().encodeToString(stream.toByteArray());
    }
}
