import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.nio.file.StandardOpenOption;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.JobContext;
import org.apache.hadoop.mapreduce.JobStatus;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.OutputCommitter;
import org.apache.hadoop.mapreduce.TaskAttemptContext;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputCommitter;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.mapreduce.lib.output.TextOutputFormat;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/** Copies its input with a committer of its own, which notes each step in the file ledger.file. */
public class Ledger extends Configured implements Tool {
  public static class Noting extends FileOutputCommitter {
    /** Only the committer that set a job or a task up may commit it. */
    private boolean isSetUp;

    Noting(Path output, TaskAttemptContext context) throws IOException {
      super(output, context);
    }

    private void note(JobContext context, String step) throws IOException {
      String file = context.getConfiguration().get("ledger.file");
      Files.writeString(Paths.get(file), step + "\n", StandardOpenOption.APPEND);
    }

    @Override
    public void setupJob(JobContext context) throws IOException {
      super.setupJob(context);
      isSetUp = true;
      note(context, "setupJob");
    }

    @Override
    public void setupTask(TaskAttemptContext context) {
      isSetUp = true;
    }

    @Override
    public void commitTask(TaskAttemptContext context) throws IOException {
      super.commitTask(context);
      note(context, "commitTask " + isSetUp);
    }

    @Override
    public void abortTask(TaskAttemptContext context) throws IOException {
      super.abortTask(context);
      note(context, "abortTask");
    }

    @Override
    public void commitJob(JobContext context) throws IOException {
      if (context.getConfiguration().getBoolean("ledger.refuse", false)) {
        throw new IOException("the books do not balance");
      }
      super.commitJob(context);
      note(context, "commitJob " + isSetUp);
    }

    @Override
    public void abortJob(JobContext context, JobStatus.State state) throws IOException {
      super.abortJob(context, state);
      note(context, "abortJob " + state);
    }
  }

  public static class Format extends TextOutputFormat<LongWritable, Text> {
    @Override
    public OutputCommitter getOutputCommitter(TaskAttemptContext context) throws IOException {
      return new Noting(getOutputPath(context), context);
    }
  }

  /** A first attempt that reads "halt" dies without a word. */
  public static class Copy extends Mapper<LongWritable, Text, LongWritable, Text> {
    @Override
    protected void map(LongWritable offset, Text line, Context context)
        throws IOException, InterruptedException {
      context.write(offset, line);
      if (line.toString().equals("halt") && context.getTaskAttemptID().getId() == 0) {
        Runtime.getRuntime().halt(9);
      }
    }
  }

  @Override
  public int run(String[] args) throws Exception {
    Job job = Job.getInstance(getConf(), "ledger");
    job.setJarByClass(Ledger.class);
    job.setMapperClass(Copy.class);
    job.setNumReduceTasks(0);
    job.setOutputFormatClass(Format.class);
    FileInputFormat.addInputPath(job, new Path(args[0]));
    FileOutputFormat.setOutputPath(job, new Path(args[1]));
    return job.waitForCompletion(true) ? 0 : 1;
  }

  public static void main(String[] args) throws Exception {
    System.exit(ToolRunner.run(new Ledger(), args));
  }
}
