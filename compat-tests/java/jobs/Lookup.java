import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.lib.input.KeyValueTextInputFormat;
import org.apache.hadoop.mapreduce.lib.input.MultipleInputs;
import org.apache.hadoop.mapreduce.lib.input.TextInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.mapreduce.lib.output.LazyOutputFormat;
import org.apache.hadoop.mapreduce.lib.output.MultipleOutputs;
import org.apache.hadoop.mapreduce.lib.output.TextOutputFormat;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/**
 * Reads two inputs in two formats and writes several outputs. Its mappers need a cached file, a
 * cached archive, and the class Shout from another jar.
 */
public class Lookup extends Configured implements Tool {
  public static class Lines extends Mapper<LongWritable, Text, Text, Text> {
    @Override
    @SuppressWarnings("deprecation")
    protected void map(LongWritable offset, Text line, Context context)
        throws IOException, InterruptedException {
      String byPath = null;
      for (Path path : context.getLocalCacheFiles()) {
        if (path.getName().matches("suffix|text")) {
          byPath = Files.readString(Paths.get(path.toUri().getPath()));
        }
      }
      String byLink = Files.readString(Paths.get("suffix"));
      String unpacked = Files.readString(Paths.get("pack/inner"));
      context.write(line, new Text(byPath + byLink + unpacked));
    }
  }

  public static class Pairs extends Mapper<Text, Text, Text, Text> {
    @Override
    protected void map(Text key, Text value, Context context)
        throws IOException, InterruptedException {
      try {
        Class<?> shout = context.getConfiguration().getClassByName("Shout");
        Object loud = shout.getMethod("apply", String.class).invoke(null, value.toString());
        context.write(key, new Text(loud.toString()));
      } catch (ReflectiveOperationException error) {
        throw new IOException(error);
      }
    }
  }

  public static class Sort extends Reducer<Text, Text, Text, Text> {
    private MultipleOutputs<Text, Text> outputs;

    @Override
    protected void setup(Context context) {
      outputs = new MultipleOutputs<>(context);
    }

    @Override
    protected void reduce(Text key, Iterable<Text> values, Context context)
        throws IOException, InterruptedException {
      for (Text value : values) {
        outputs.write("all", key, value);
        outputs.write(key, value, "by-key/" + key + "/part");
      }
    }

    @Override
    protected void cleanup(Context context) throws IOException, InterruptedException {
      outputs.close();
    }
  }

  @Override
  public int run(String[] args) throws Exception {
    Job job = Job.getInstance(getConf(), "lookup");
    job.setJarByClass(Lookup.class);
    MultipleInputs.addInputPath(job, new Path(args[0]), TextInputFormat.class, Lines.class);
    MultipleInputs.addInputPath(job, new Path(args[1]), KeyValueTextInputFormat.class, Pairs.class);
    job.setReducerClass(Sort.class);
    job.setOutputKeyClass(Text.class);
    job.setOutputValueClass(Text.class);
    LazyOutputFormat.setOutputFormatClass(job, TextOutputFormat.class);
    MultipleOutputs.addNamedOutput(job, "all", TextOutputFormat.class, Text.class, Text.class);
    MultipleOutputs.setCountersEnabled(job, true);
    FileOutputFormat.setOutputPath(job, new Path(args[2]));
    return job.waitForCompletion(true) ? 0 : 1;
  }

  public static void main(String[] args) throws Exception {
    System.exit(ToolRunner.run(new Lookup(), args));
  }
}
