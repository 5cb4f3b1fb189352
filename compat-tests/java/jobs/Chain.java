import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.NullWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/**
 * Runs chain.length jobs, each of which marks the lines that the one before has written. The first
 * has a twin that runs at the same time if chain.twin is set. With chain.rounds, a mark takes that
 * much computing.
 */
public class Chain extends Configured implements Tool {
  public static class Mark extends Mapper<LongWritable, Text, Text, NullWritable> {
    private int rounds;

    @Override
    protected void setup(Context context) {
      rounds = context.getConfiguration().getInt("chain.rounds", 0);
    }

    @Override
    protected void map(LongWritable offset, Text line, Context context)
        throws IOException, InterruptedException {
      long work = line.hashCode();
      for (int round = 0; round < rounds; round++) {
        work = Long.rotateLeft(work * 0x9e3779b97f4a7c15L, 23) + round;
      }
      String mark = rounds == 0 ? context.getJobName() : " " + work;
      context.write(new Text(line + mark), NullWritable.get());
    }
  }

  private Job job(String name, Path input, Path output) throws IOException {
    Job job = Job.getInstance(getConf(), name);
    job.setJarByClass(Chain.class);
    job.setMapperClass(Mark.class);
    job.setOutputKeyClass(Text.class);
    job.setOutputValueClass(NullWritable.class);
    FileInputFormat.addInputPath(job, input);
    FileOutputFormat.setOutputPath(job, output);
    return job;
  }

  @Override
  public int run(String[] args) throws Exception {
    Path steps = new Path(args[1] + "-steps");
    Path input = new Path(args[0]);
    int length = getConf().getInt("chain.length", 5);
    for (int step = 1; step <= length; step++) {
      Path output = step == length ? new Path(args[1]) : new Path(steps, "" + step);
      List<Job> jobs = new ArrayList<>(List.of(job("+" + step, input, output)));
      if (step == 1 && getConf().getBoolean("chain.twin", false)) {
        jobs.add(job("+twin", input, new Path(steps, "1-twin")));
      }
      for (Job job : jobs) {
        job.submit();
      }
      for (Job job : jobs) {
        if (!job.waitForCompletion(false)) {
          return 1;
        }
        long lines = job.getCounters().findCounter(TaskCounter.REDUCE_OUTPUT_RECORDS).getValue();
        System.out.println(job.getJobName() + " " + lines);
      }
      input = output.suffix("*");
    }
    steps.getFileSystem(getConf()).delete(steps, true);
    return 0;
  }

  public static void main(String[] args) throws Exception {
    System.exit(ToolRunner.run(new Chain(), args));
  }
}
