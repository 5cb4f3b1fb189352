import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.MapFile;
import org.apache.hadoop.io.Text;

/** Prints the value of each key that follows a MapFile's path, found through its index. */
public class MapFileLookup {
  public static void main(String[] args) throws Exception {
    try (MapFile.Reader reader = new MapFile.Reader(new Path(args[0]), new Configuration())) {
      for (int i = 1; i < args.length; i++) {
        System.out.println(reader.get(new Text(args[i]), new Text()));
      }
    }
  }
}
