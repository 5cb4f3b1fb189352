package stampede.bridge;

import java.io.File;
import java.io.IOException;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.ipc.CallerContext;
import org.apache.hadoop.mapred.AMFeedback;
import org.apache.hadoop.mapred.Counters;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.MROutputFiles;
import org.apache.hadoop.mapred.MapTask;
import org.apache.hadoop.mapred.ReduceTask;
import org.apache.hadoop.mapred.Task;
import org.apache.hadoop.mapred.TaskAttemptID;
import org.apache.hadoop.mapred.TaskStatus;
import org.apache.hadoop.mapred.TaskUmbilicalProtocol;
import org.apache.hadoop.mapreduce.MRConfig;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.OutputCommitter;
import org.apache.hadoop.mapreduce.TaskType;
import org.apache.hadoop.mapreduce.lib.output.NullOutputFormat;
import org.apache.hadoop.mapreduce.split.JobSplit.TaskSplitIndex;

/** One attempt: Hadoop's own task, for which we stand in as ApplicationMaster. */
final class Attempt implements InvocationHandler {
  private static final long REPORT_MILLIS = 1000;

  /** The attempt that is running. Hadoop makes its plug-ins by reflection, and they look here. */
  static volatile Attempt current;

  final Channel channel;
  final File localDir;
  private final Host host;
  private final TaskAttemptID id;
  private final long splitOffset;
  private Counters counters;
  private AutoCloseable abort = () -> {};

  Attempt(Host host, Reply order) {
    this.host = host;
    this.channel = host.channel;
    this.id = TaskAttemptID.forName(order.getString());
    this.localDir = new File(order.getString());
    this.splitOffset = order.getLong();
  }

  /** Whether the engine says so of the job. */
  boolean is(String parameter) {
    return Boolean.parseBoolean(host.parameters.get(parameter));
  }

  void run() throws IOException, InterruptedException {
    current = this;
    Residue residue = new Residue();
    ClassLoader loader = host.newLoader();
    JobConf conf = host.enter(loader);
    Task task = id.getTaskType() == TaskType.MAP ? new Map() : new Reduce(conf.getNumMapTasks());
    configure(task, conf);
    // The interface names types that are not public, so no class of ours can implement it.
    Class<?>[] protocol = {TaskUmbilicalProtocol.class};
    Object umbilical = Proxy.newProxyInstance(Host.class.getClassLoader(), protocol, this);
    FileSystem.clearStatistics();
    CallerContext.setCurrent(new CallerContext.Builder("mr_" + id).build());
    host.asUser(
        () -> {
          try {
            FileSystem.get(conf).setWorkingDirectory(conf.getWorkingDirectory());
            task.run(conf, (TaskUmbilicalProtocol) umbilical);
          } catch (Exception error) {
            abortAfter(error);
            channel.send(Host.failure(error));
            System.exit(1);
          }
          return null;
        });
    current = null;
    boolean reusable = residue.clear() && !sharesClasses(conf, loader);
    channel.send(CounterNames.write(counters, new Message(Tag.DONE).putInt(reusable ? 1 : 0)));
  }

  private void abortAfter(Exception error) {
    try {
      abort.close();
    } catch (Exception another) {
      error.addSuppressed(another);
    }
  }

  /** Ends the attempt at once, for a fault that the job's code could catch and must not outlive. */
  IOException fail(Message failure, Throwable cause) throws IOException {
    channel.send(failure);
    return new IOException("The attempt has failed", cause);
  }

  private void configure(Task task, JobConf conf) throws IOException {
    File workDir = new File(localDir, "work");
    workDir.mkdirs();
    conf.set(MRConfig.LOCAL_DIR, localDir.getPath());
    conf.set(MRJobConfig.JOB_LOCAL_DIR, workDir.getPath());
    conf.set(MRConfig.TASK_LOCAL_OUTPUT_CLASS, MROutputFiles.class.getName());
    long timeout = conf.getLong(MRJobConfig.TASK_TIMEOUT, 0);
    conf.setLong(
        MRJobConfig.TASK_PROGRESS_REPORT_INTERVAL,
        timeout > 0 ? Math.min(REPORT_MILLIS, timeout / 10 + 1) : REPORT_MILLIS);
    if (is("engineSorts")) {
      conf.set(MRJobConfig.MAP_OUTPUT_COLLECTOR_CLASS_ATTR, EngineCollector.class.getName());
      conf.set(MRConfig.SHUFFLE_CONSUMER_PLUGIN, EngineShuffle.class.getName());
    } else {
      conf.set(MRConfig.SHUFFLE_CONSUMER_PLUGIN, SegmentShuffle.class.getName());
    }
    task.localizeConfiguration(conf);
    task.setConf(conf);
  }

  /** Whether the job's code is on Hadoop's own class path, where its static fields would last. */
  private static boolean sharesClasses(JobConf conf, ClassLoader loader) {
    for (String key : Classes.ROLES) {
      String name = conf.getTrimmed(key, Classes.HADOOP);
      Class<?> type = name.startsWith(Classes.HADOOP) ? null : conf.getClassByNameOrNull(name);
      if (type != null && type.getClassLoader() != loader) {
        return true;
      }
    }
    return false;
  }

  @Override
  public Object invoke(Object proxy, Method method, Object[] args) throws IOException {
    switch (method.getName()) {
      case "statusUpdate":
        report((TaskStatus) args[1]);
        AMFeedback feedback = new AMFeedback();
        feedback.setTaskFound(true);
        return feedback;
      case "canCommit":
        channel.send(new Message(Tag.WANTS_TO_COMMIT));
        return channel.receive(new Reply()).tag == Tag.GO_ON;
      case "fatalError":
        channel.send(Host.failure(String.valueOf(args[1]), (Boolean) args[2]));
        return null;
      case "fsError":
      case "shuffleError":
        channel.send(Host.failure(String.valueOf(args[1]), false));
        return null;
      default:
        return null;
    }
  }

  /** A task that has made no progress sends no status. */
  private void report(TaskStatus status) throws IOException {
    if (status != null) {
      counters = status.getCounters();
      Message message = new Message(Tag.PROGRESS);
      message.putInt(Float.floatToIntBits(status.getProgress()));
      channel.send(message.putString(String.valueOf(status.getStateString())));
    }
  }

  /** What commits the task: nothing here, if the engine is to rename its directory. */
  private OutputCommitter committing(OutputCommitter own, JobConf conf) throws IOException {
    // The driver has seen only the first map's.
    boolean isKept = is("ownCommitter") || own != null && !JobCommit.isUsual(own, conf);
    return isKept ? own : new NullOutputFormat<>().getOutputCommitter(null);
  }

  private final class Map extends MapTask {
    Map() {
      super(
          host.parameters.get("jobFile"),
          id,
          id.getTaskID().getId(),
          new TaskSplitIndex(host.parameters.get("splitFile"), splitOffset),
          1);
      abort = () -> committing(committer, conf).abortTask(taskContext);
    }

    @Override
    public void done(TaskUmbilicalProtocol master, TaskReporter reporter)
        throws IOException, InterruptedException {
      committer = committing(committer, conf);
      super.done(master, reporter);
    }
  }

  private final class Reduce extends ReduceTask {
    Reduce(int maps) {
      super(host.parameters.get("jobFile"), id, id.getTaskID().getId(), maps, 1);
      abort = () -> committing(committer, conf).abortTask(taskContext);
    }

    @Override
    public void done(TaskUmbilicalProtocol master, TaskReporter reporter)
        throws IOException, InterruptedException {
      committer = committing(committer, conf);
      super.done(master, reporter);
    }
  }
}
