package stampede.bridge;

import java.io.IOException;
import java.util.Objects;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.FileOutputFormat;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.JobContextImpl;
import org.apache.hadoop.mapred.JobID;
import org.apache.hadoop.mapred.TaskAttemptContextImpl;
import org.apache.hadoop.mapred.TaskAttemptID;
import org.apache.hadoop.mapred.TaskID;
import org.apache.hadoop.mapreduce.JobContext;
import org.apache.hadoop.mapreduce.JobStatus;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.OutputCommitter;
import org.apache.hadoop.mapreduce.TaskAttemptContext;
import org.apache.hadoop.mapreduce.TaskType;
import org.apache.hadoop.mapreduce.lib.output.FileOutputCommitter;
import org.apache.hadoop.mapreduce.lib.output.NullOutputFormat;
import org.apache.hadoop.util.ReflectionUtils;
import org.slf4j.LoggerFactory;

/** The job's own committer, in the steps that Hadoop's ApplicationMaster takes with it. */
final class JobCommit {
  private final Host host;
  private JobConf conf;
  private JobID job;
  private OutputCommitter committer;

  JobCommit(Host host) {
    this.host = host;
  }

  static boolean usesNewApi(JobConf conf) {
    return conf.getNumReduceTasks() > 0 ? conf.getUseNewReducer() : conf.getUseNewMapper();
  }

  static OutputCommitter create(JobConf conf, JobID job)
      throws IOException, InterruptedException, ClassNotFoundException {
    if (!usesNewApi(conf)) {
      return conf.getOutputCommitter();
    }
    TaskAttemptID first = new TaskAttemptID(new TaskID(job, TaskType.MAP, 0), 0);
    TaskAttemptContext context = new TaskAttemptContextImpl(conf, first);
    return ReflectionUtils.newInstance(context.getOutputFormatClass(), conf)
        .getOutputCommitter(context);
  }

  /** Whether it does nothing, or what Hadoop's usual one does in the job's output directory. */
  static boolean isUsual(OutputCommitter committer, JobConf conf) throws IOException {
    Class<?> type = committer.getClass();
    if (type != FileOutputCommitter.class) {
      return type == org.apache.hadoop.mapred.FileOutputCommitter.class
          || type.getEnclosingClass() == NullOutputFormat.class;
    }
    Path dir = FileOutputFormat.getOutputPath(conf);
    return Objects.equals(
        ((FileOutputCommitter) committer).getOutputPath(),
        dir == null ? null : dir.getFileSystem(conf).makeQualified(dir));
  }

  /** Answers every order but that to abort a task, for which nobody waits. */
  void obey(Reply order) throws IOException, InterruptedException {
    if (conf == null) {
      conf = host.enter(host.newLoader());
      job = JobID.forName(host.parameters.get("job"));
    }
    host.asUser(
        () -> {
          Message answer = new Message(Tag.DONE);
          try {
            perform(order);
          } catch (Exception error) {
            LoggerFactory.getLogger(JobCommit.class).warn("The committer has failed", error);
            answer = Host.failure(error);
          }
          if (order.tag != Tag.ABORT_TASK) {
            host.channel.send(answer);
          }
          return null;
        });
  }

  private void perform(Reply order) throws Exception {
    if (committer == null) {
      committer = create(conf, job);
    }
    switch (order.tag) {
      case Tag.SET_UP_JOB:
        clearEarlierLife();
        committer.setupJob(context(conf));
        break;
      case Tag.COMMIT_JOB:
        committer.commitJob(context(conf));
        break;
      case Tag.RESUME_COMMIT:
        conf = inLife(order.getInt());
        committer = create(conf, job);
        if (!committer.isCommitJobRepeatable(context(conf))) {
          throw new IOException(
              "An ApplicationMaster died during the job's commit, which cannot be repeated");
        }
        committer.commitJob(context(conf));
        break;
      case Tag.ABORT_JOB:
        committer.abortJob(context(conf), JobStatus.State.valueOf(order.getString()));
        break;
      default:
        TaskAttemptID attempt = TaskAttemptID.forName(order.getString());
        committer.abortTask(new TaskAttemptContextImpl(conf, attempt));
    }
  }

  /** A committer that supports recovery may need what it has, such as DistCp's list of files. */
  private void clearEarlierLife() {
    int life = conf.getInt(MRJobConfig.APPLICATION_ATTEMPT_ID, 0);
    try {
      if (life > 1 && !committer.isRecoverySupported(context(conf))) {
        JobConf earlier = inLife(life - 1);
        create(earlier, job).abortJob(context(earlier), JobStatus.State.FAILED);
      }
    } catch (Exception error) {
      LoggerFactory.getLogger(JobCommit.class).warn("Earlier output cannot be removed", error);
    }
  }

  /** The settings as another of the job's ApplicationMasters had them. */
  private JobConf inLife(int life) {
    JobConf copy = new JobConf(conf);
    copy.setInt(MRJobConfig.APPLICATION_ATTEMPT_ID, life);
    return copy;
  }

  /** This class serves the committers of both APIs. */
  private JobContext context(JobConf settings) {
    return new JobContextImpl(settings, job);
  }
}
