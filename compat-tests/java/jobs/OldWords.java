import java.io.IOException;
import java.util.Iterator;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.FileInputFormat;
import org.apache.hadoop.mapred.FileOutputFormat;
import org.apache.hadoop.mapred.JobClient;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.MapReduceBase;
import org.apache.hadoop.mapred.Mapper;
import org.apache.hadoop.mapred.OutputCollector;
import org.apache.hadoop.mapred.Partitioner;
import org.apache.hadoop.mapred.Reducer;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.mapred.RunningJob;
import org.apache.hadoop.util.GenericOptionsParser;

/** Counts words in the old API. */
public class OldWords {
  public static class Split extends MapReduceBase
      implements Mapper<LongWritable, Text, Text, LongWritable> {
    @Override
    public void map(
        LongWritable offset, Text line, OutputCollector<Text, LongWritable> out, Reporter reporter)
        throws IOException {
      for (String word : line.toString().split(" ")) {
        out.collect(new Text(word), new LongWritable(1));
        reporter.incrCounter("words", word.length() > 3 ? "long" : "short", 1);
      }
    }
  }

  public static class Sum extends MapReduceBase
      implements Reducer<Text, LongWritable, Text, LongWritable> {
    @Override
    public void reduce(
        Text word,
        Iterator<LongWritable> counts,
        OutputCollector<Text, LongWritable> out,
        Reporter reporter)
        throws IOException {
      long sum = 0;
      while (counts.hasNext()) {
        sum += counts.next().get();
      }
      out.collect(word, new LongWritable(sum));
    }
  }

  public static class ByLength extends MapReduceBase implements Partitioner<Text, LongWritable> {
    @Override
    public int getPartition(Text word, LongWritable count, int partitions) {
      return word.getLength() % partitions;
    }
  }

  public static void main(String[] args) throws IOException {
    JobConf job = new JobConf(OldWords.class);
    String[] paths = new GenericOptionsParser(job, args).getRemainingArgs();
    job.setMapperClass(Split.class);
    job.setCombinerClass(Sum.class);
    job.setPartitionerClass(ByLength.class);
    job.setReducerClass(Sum.class);
    job.setOutputKeyClass(Text.class);
    job.setOutputValueClass(LongWritable.class);
    FileInputFormat.addInputPath(job, new Path(paths[0]));
    FileOutputFormat.setOutputPath(job, new Path(paths[1]));
    RunningJob ran = JobClient.runJob(job);
    System.out.println("long " + ran.getCounters().findCounter("words", "long").getValue());
  }
}
