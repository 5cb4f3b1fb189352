import java.nio.charset.StandardCharsets;
import java.util.HexFormat;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.util.GenericOptionsParser;

/** Applies generic options, and prints in hex the value of each key that follows them. */
public class PrintSettings {
  public static void main(String[] args) throws Exception {
    HdfsConfiguration.init();
    Configuration conf = new JobConf();
    for (String key : new GenericOptionsParser(conf, args).getRemainingArgs()) {
      try {
        String value = conf.get(key);
        System.out.println(
            value == null ? "unset" : HexFormat.of().formatHex(value.getBytes(StandardCharsets.UTF_8)));
      } catch (IllegalStateException tooDeep) {
        System.out.println("endless");
      }
    }
  }
}
