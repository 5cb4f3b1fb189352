import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.WritableComparable;
import org.apache.hadoop.io.WritableComparator;
import org.apache.hadoop.mapreduce.Counters;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Partitioner;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/** A secondary sort: lines of user, time and page come out by user, latest first, and numbered. */
public class Visits extends Configured implements Tool {
  enum Seen {
    USERS
  }

  public static class Key implements WritableComparable<Key> {
    final Text user = new Text();
    long time;

    @Override
    public void write(DataOutput out) throws IOException {
      user.write(out);
      out.writeLong(time);
    }

    @Override
    public void readFields(DataInput in) throws IOException {
      user.readFields(in);
      time = in.readLong();
    }

    @Override
    public int compareTo(Key other) {
      int byUser = user.compareTo(other.user);
      return byUser != 0 ? byUser : Long.compare(other.time, time);
    }
  }

  public static class SameUser extends WritableComparator {
    public SameUser() {
      super(Key.class, true);
    }

    @Override
    @SuppressWarnings("rawtypes")
    public int compare(WritableComparable a, WritableComparable b) {
      return ((Key) a).user.compareTo(((Key) b).user);
    }
  }

  public static class ByUser extends Partitioner<Key, Text> {
    @Override
    public int getPartition(Key key, Text page, int partitions) {
      return Math.floorMod(key.user.hashCode(), partitions);
    }
  }

  public static class Parse extends Mapper<LongWritable, Text, Key, Text> {
    private final Key key = new Key();
    private final Text page = new Text();

    @Override
    protected void map(LongWritable offset, Text line, Context context)
        throws IOException, InterruptedException {
      String[] fields = line.toString().split("\t");
      key.user.set(fields[0]);
      key.time = Long.parseLong(fields[1]);
      page.set(fields[2]);
      context.write(key, page);
    }
  }

  public static class Number extends Reducer<Key, Text, Text, Text> {
    private final Text visit = new Text();

    @Override
    public void run(Context context) throws IOException, InterruptedException {
      long users = context.getConfiguration().getLong("visits.users", Long.MAX_VALUE);
      while (users-- > 0 && context.nextKey()) {
        context.getCounter(Seen.USERS).increment(1);
        int number = 0;
        for (Text page : context.getValues()) {
          visit.set(context.getCurrentKey().time + "\t" + page + "\t" + number++);
          context.write(context.getCurrentKey().user, visit);
        }
      }
    }
  }

  @Override
  public int run(String[] args) throws Exception {
    Job job = Job.getInstance(getConf(), "visits");
    job.setJarByClass(Visits.class);
    job.setMapperClass(Parse.class);
    job.setMapOutputKeyClass(Key.class);
    job.setPartitionerClass(ByUser.class);
    job.setGroupingComparatorClass(SameUser.class);
    job.setReducerClass(Number.class);
    FileInputFormat.addInputPath(job, new Path(args[0]));
    FileOutputFormat.setOutputPath(job, new Path(args[1]));
    if (!job.waitForCompletion(true)) {
      return 1;
    }
    Counters counters = job.getCounters();
    System.out.println("users " + counters.findCounter(Seen.USERS).getValue());
    System.out.println("lines " + counters.findCounter(TaskCounter.MAP_INPUT_RECORDS).getValue());
    return 0;
  }

  public static void main(String[] args) throws Exception {
    System.exit(ToolRunner.run(new Visits(), args));
  }
}
