import java.io.IOException;
import java.net.URL;
import java.util.Date;
import java.util.Locale;
import java.util.TimeZone;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.OutputCommitter;
import org.apache.hadoop.mapreduce.TaskAttemptContext;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputCommitter;
import org.apache.hadoop.mapreduce.lib.output.TextOutputFormat;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/** Several things that real jobs do, and that work on Hadoop without being meant to. */
public class Habits extends Configured implements Tool {
  public static class Show extends Mapper<LongWritable, Text, Text, Text> {
    static {
      // A JVM allows this once.
      URL.setURLStreamHandlerFactory(protocol -> null);
    }

    @Override
    protected void map(LongWritable offset, Text line, Context context)
        throws IOException, InterruptedException {
      context.write(line, new Text(String.format("%.1f %tR", 0.5, new Date(0))));
      int counters = context.getConfiguration().getInt("habits.counters", 0);
      for (int number = 0; number < counters; number++) {
        context.getCounter("Many", "counter " + number).increment(1);
      }
    }
  }

  /** Tasks other than the first commit to directories of their own. */
  public static class Shards extends TextOutputFormat<Text, Text> {
    @Override
    public OutputCommitter getOutputCommitter(TaskAttemptContext context) throws IOException {
      int task = context.getTaskAttemptID().getTaskID().getId();
      Path out = getOutputPath(context);
      return new FileOutputCommitter(task == 0 ? out : new Path(out, "shard-" + task), context);
    }
  }

  @Override
  public int run(String[] args) throws Exception {
    TimeZone.setDefault(TimeZone.getTimeZone("Asia/Tokyo"));
    Locale.setDefault(Locale.GERMANY);
    Job job = Job.getInstance(getConf(), "habits");
    job.setJarByClass(Habits.class);
    job.setMapperClass(Show.class);
    job.setOutputKeyClass(Text.class);
    job.setOutputFormatClass(Shards.class);
    FileInputFormat.addInputPath(job, new Path(args[0]));
    Shards.setOutputPath(job, new Path(args[1]));
    return job.waitForCompletion(true) ? 0 : 1;
  }

  public static void main(String[] args) throws Exception {
    System.exit(ToolRunner.run(new Habits(), args));
  }
}
