import java.io.IOException;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.FileSplit;
import org.apache.hadoop.mapred.InputSplit;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.LineRecordReader;
import org.apache.hadoop.mapred.RecordReader;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.mapred.TextInputFormat;

/** A library for {@code -libjars}, which is also an input format for Streaming. */
public class Shout extends TextInputFormat {
  public static String apply(String text) {
    return text.toUpperCase() + "!";
  }

  @Override
  public RecordReader<LongWritable, Text> getRecordReader(
      InputSplit split, JobConf job, Reporter reporter) throws IOException {
    return new LineRecordReader(job, (FileSplit) split) {
      @Override
      public synchronized boolean next(LongWritable offset, Text line) throws IOException {
        boolean found = super.next(offset, line);
        line.set(apply(line.toString()));
        return found;
      }
    };
  }
}
