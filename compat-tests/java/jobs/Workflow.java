import java.io.IOException;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.FileInputFormat;
import org.apache.hadoop.mapred.FileOutputFormat;
import org.apache.hadoop.mapred.JobClient;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.util.GenericOptionsParser;

/** Submits a Streaming job as a workflow engine does: by its settings, through JobClient. */
public class Workflow {
  public static void main(String[] args) throws IOException {
    JobConf job = new JobConf();
    String[] paths = new GenericOptionsParser(job, args).getRemainingArgs();
    job.set("mapred.mapper.class", "org.apache.hadoop.streaming.PipeMapper");
    job.set("mapred.map.runner.class", "org.apache.hadoop.streaming.PipeMapRunner");
    job.set("stream.map.streamprocessor", "cat");
    job.set("mapred.reducer.class", "org.apache.hadoop.streaming.PipeReducer");
    job.set("stream.reduce.streamprocessor", "uniq -c");
    job.setOutputKeyClass(Text.class);
    job.setOutputValueClass(Text.class);
    FileInputFormat.addInputPath(job, new Path(paths[0]));
    FileOutputFormat.setOutputPath(job, new Path(paths[1]));
    JobClient.runJob(job);
  }
}
