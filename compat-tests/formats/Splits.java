import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.List;
import java.util.TreeSet;
import org.apache.hadoop.io.DataOutputBuffer;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.mapreduce.InputFormat;
import org.apache.hadoop.mapreduce.InputSplit;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.TaskAttemptID;
import org.apache.hadoop.mapreduce.lib.input.CombineFileSplit;
import org.apache.hadoop.mapreduce.task.TaskAttemptContextImpl;
import org.apache.hadoop.util.ReflectionUtils;

/**
 * Prints the splits that an input format of either API makes, in the order of their tasks.
 *
 * <p>Arguments: "hosts" or "records" for what to print under each split, the format's class, the
 * input paths, then settings as key=value.
 */
public class Splits {
  @SuppressWarnings({"rawtypes", "unchecked"})
  public static void main(String[] args) throws Exception {
    JobConf conf = new JobConf();
    for (String setting : Arrays.copyOfRange(args, 3, args.length)) {
      conf.set(setting.split("=", 2)[0], setting.split("=", 2)[1]);
    }
    org.apache.hadoop.mapred.FileInputFormat.setInputPaths(conf, args[2]);
    Object format = ReflectionUtils.newInstance(Class.forName(args[1]), conf);

    List<Object> splits = new ArrayList<>();
    if (format instanceof org.apache.hadoop.mapred.InputFormat old) {
      splits.addAll(Arrays.asList(old.getSplits(conf, conf.getNumMapTasks())));
    } else {
      splits.addAll(((InputFormat) format).getSplits(Job.getInstance(conf)));
    }
    splits.sort(Comparator.comparingLong(split -> -(long) call(split, "getLength")));

    StringBuilder out = new StringBuilder();
    for (Object split : splits) {
      if (split instanceof CombineFileSplit files) {
        for (int i = 0; i < files.getNumPaths(); i++) {
          out.append(files.getPath(i) + ":" + files.getOffset(i) + "+" + files.getLength(i) + " ");
        }
      } else {
        out.append(split + " ");
      }
      out.append("\n");
      if (args[0].equals("hosts")) {
        out.append(new TreeSet<>(Arrays.asList((String[]) call(split, "getLocations"))) + "\n");
      } else if (format instanceof org.apache.hadoop.mapred.InputFormat old) {
        var reader =
            old.getRecordReader((org.apache.hadoop.mapred.InputSplit) split, conf, Reporter.NULL);
        Object key = reader.createKey();
        Object value = reader.createValue();
        while (reader.next(key, value)) {
          out.append(hex(key) + " " + hex(value) + "\n");
        }
        reader.close();
      } else {
        var context = new TaskAttemptContextImpl(conf, new TaskAttemptID());
        try (var reader = ((InputFormat) format).createRecordReader((InputSplit) split, context)) {
          reader.initialize((InputSplit) split, context);
          while (reader.nextKeyValue()) {
            out.append(hex(reader.getCurrentKey()) + " " + hex(reader.getCurrentValue()) + "\n");
          }
        }
      }
    }
    System.out.print(out);
  }

  /** The splits of the two APIs have the same methods but no common type. */
  private static Object call(Object split, String method) {
    try {
      return split.getClass().getMethod(method).invoke(split);
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException(e);
    }
  }

  private static String hex(Object writable) throws Exception {
    DataOutputBuffer bytes = new DataOutputBuffer();
    ((Writable) writable).write(bytes);
    return HexFormat.of().formatHex(bytes.getData(), 0, bytes.getLength());
  }
}
