import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/** Each line of input names a deed. The mapper does it, and says what earlier tasks have left. */
public class Unruly extends Configured implements Tool {
  static String motto = "none";

  public static class Deeds extends Mapper<LongWritable, Text, Text, Text> {
    private static int calls;

    @Override
    protected void map(LongWritable offset, Text deed, Context context)
        throws IOException, InterruptedException {
      boolean haunted =
          Thread.getAllStackTraces().keySet().stream().anyMatch(it -> it.getName().equals("ghost"));
      String found = calls++ + " " + System.getProperty("unruly") + " " + haunted + " " + motto;
      context.write(deed, new Text(found));
      String log = context.getConfiguration().get("unruly.processes");
      if (log != null) {
        String process = ProcessHandle.current().pid() + "\n";
        Files.writeString(Paths.get(log), process, StandardOpenOption.APPEND);
      }
      commit(deed.toString(), context.getConfiguration());
    }

    private void commit(String deed, Configuration conf) throws IOException, InterruptedException {
      switch (deed) {
        case "property" -> System.setProperty("unruly", "set");
        case "print" -> System.out.println("printed by a task");
        case "litter" -> Files.writeString(Paths.get("litter.log"), "dropped");
        case "close" -> FileSystem.closeAll();
        case "thread" -> new Thread(Deeds::sleep, "ghost").start();
        case "exit" -> System.exit(0);
        case "throw" -> throw new IllegalStateException("a bad deed");
        case "hang" -> sleep();
        case "regicide" -> killFirstMaster(new File(conf.get("unruly.processes") + ".crowned"));
        case "hoard" -> {
          List<byte[]> hoard = new ArrayList<>();
          for (int left = conf.getInt("unruly.mb", Integer.MAX_VALUE); left > 0; left--) {
            hoard.add(new byte[1000_000]);
          }
        }
        default -> throw new IOException("no such deed");
      }
    }

    /** Kills this job's own. A later attempt, which runs under a successor, leaves the mark. */
    private static void killFirstMaster(File mark) throws IOException {
      String container = System.getenv("CONTAINER_ID");
      if (!container.matches(".*_01_\\d+")) {
        mark.createNewFile();
        return;
      }
      String master = container.replaceAll("\\d+$", "000001");
      for (ProcessHandle process : ProcessHandle.allProcesses().toList()) {
        String command = process.info().commandLine().orElse("");
        java.nio.file.Path dir = Paths.get("/proc/" + process.pid() + "/cwd");
        if (command.contains("application-master")
            && Files.exists(dir)
            && Files.readSymbolicLink(dir).endsWith(master)) {
          process.destroyForcibly();
        }
      }
      sleep();
    }

    private static void sleep() {
      try {
        Thread.sleep(Long.MAX_VALUE);
      } catch (InterruptedException error) {
        Thread.currentThread().interrupt();
      }
    }
  }

  @Override
  public int run(String[] args) throws Exception {
    motto = "the driver's";
    Job job = Job.getInstance(getConf(), "unruly");
    job.setJarByClass(Unruly.class);
    job.setMapperClass(Deeds.class);
    job.setOutputKeyClass(Text.class);
    FileInputFormat.addInputPath(job, new Path(args[0]));
    FileOutputFormat.setOutputPath(job, new Path(args[1]));
    if (!getConf().getBoolean("unruly.kill", false)) {
      return job.waitForCompletion(true) ? 0 : 1;
    }
    job.submit();
    while (new File(getConf().get("unruly.processes")).length() == 0 && !job.isComplete()) {
      Thread.sleep(20);
    }
    job.killJob();
    job.waitForCompletion(false);
    System.out.println(job.getJobState());
    return 0;
  }

  public static void main(String[] args) throws Exception {
    System.exit(ToolRunner.run(new Unruly(), args));
  }
}
