import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.regex.PatternSyntaxException;

/**
 * Takes a file of lines "group pattern" and a file of text. For pattern number N it writes
 * expected/N as RegexMapper would, unless RegexMapper would fail.
 */
public class Matches {
  public static void main(String[] args) throws Exception {
    List<String> patterns = Files.readAllLines(Path.of(args[0]));
    List<String> lines = Files.readAllLines(Path.of(args[1]));
    Path expected = Files.createDirectory(Path.of(args[2]));
    for (int number = 0; number < patterns.size(); number++) {
      String[] fields = patterns.get(number).split(" ", 2);
      StringBuilder found = new StringBuilder();
      try {
        Pattern pattern = Pattern.compile(fields[1]);
        for (String line : lines) {
          for (Matcher matcher = pattern.matcher(line); matcher.find(); ) {
            found.append(matcher.group(Integer.parseInt(fields[0])).concat("\t1\n"));
          }
        }
      } catch (PatternSyntaxException | IndexOutOfBoundsException | NullPointerException e) {
        continue;
      }
      Files.write(expected.resolve("" + number), found.toString().getBytes(StandardCharsets.UTF_8));
    }
  }
}
