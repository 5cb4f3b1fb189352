import java.io.IOException;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.lib.input.MultipleInputs;
import org.apache.hadoop.mapreduce.lib.input.TextInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;

/** The driver tells its mapper something through a static field that is two classes away. */
public class Distant {
  public static void main(String[] args) throws Exception {
    Options.SUFFIX[0] = "-told";
    Job job = Job.getInstance();
    job.setJarByClass(Distant.class);
    MultipleInputs.addInputPath(job, new Path(args[0]), TextInputFormat.class, Append.class);
    FileOutputFormat.setOutputPath(job, new Path(args[1]));
    System.exit(job.waitForCompletion(true) ? 0 : 1);
  }
}

class Append extends Mapper<LongWritable, Text, LongWritable, Text> {
  @Override
  protected void map(LongWritable offset, Text line, Context context)
      throws IOException, InterruptedException {
    context.write(offset, new Text(Rules.apply(line.toString())));
  }
}

class Rules {
  static String apply(String line) {
    return line + Options.SUFFIX[0];
  }
}

class Options {
  static final String[] SUFFIX = {"-default"};
}
