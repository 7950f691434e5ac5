import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Arrays;

/** Calls the main class that each line names, so that a tool's later runs find it compiled. */
public class WarmTools {
    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            Object rest = Arrays.copyOfRange(words, 1, words.length);
            Class.forName(words[0]).getMethod("main", String[].class).invoke(null, rest);
            System.out.println(arguments[0]);
        }
    }
}
