import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.util.ReflectionUtils;

/** For each line "class hex" of a file, prints the value's hashCode and its toString in hex. */
public class Writables {
  public static void main(String[] args) throws Exception {
    HexFormat hex = HexFormat.of();
    StringBuilder out = new StringBuilder();
    for (String line : Files.readAllLines(Path.of(args[0]))) {
      String[] words = line.split(" ", -1);
      Writable value = (Writable) ReflectionUtils.newInstance(Class.forName(words[0]), null);
      value.readFields(new DataInputStream(new ByteArrayInputStream(hex.parseHex(words[1]))));
      byte[] text = value.toString().getBytes(StandardCharsets.UTF_8);
      out.append(value.hashCode() + " " + hex.formatHex(text) + "\n");
    }
    System.out.print(out);
  }
}
