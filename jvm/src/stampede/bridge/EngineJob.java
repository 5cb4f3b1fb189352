package stampede.bridge;

import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.TIPStatus;
import org.apache.hadoop.mapred.TaskID;
import org.apache.hadoop.mapreduce.Counters;
import org.apache.hadoop.mapreduce.JobID;
import org.apache.hadoop.mapreduce.JobPriority;
import org.apache.hadoop.mapreduce.JobStatus;
import org.apache.hadoop.mapreduce.JobStatus.State;
import org.apache.hadoop.mapreduce.TaskAttemptID;
import org.apache.hadoop.mapreduce.TaskCompletionEvent;
import org.apache.hadoop.mapreduce.TaskReport;
import org.apache.hadoop.mapreduce.TaskType;
import org.apache.hadoop.mapreduce.counters.LimitExceededException;
import org.apache.hadoop.security.Credentials;

/** A job that the engine runs, as far as it has told the driver. */
final class EngineJob {
  private final JobID id;
  private final String user;
  private final String name;
  private final String queue;
  private final String jobFile;
  private final long startTime = System.currentTimeMillis();
  private final List<TaskCompletionEvent> events = new ArrayList<>();
  private final Map<String, String> diagnostics = new HashMap<>();
  private final Map<TaskID, TaskReport> reports = new TreeMap<>();
  private EngineProcess engine;
  private String url = "";
  private State state = State.PREP;
  private float maps;
  private float reduces;
  private long finishTime;
  private String failure = "NA";
  private Counters counters = new Counters();

  EngineJob(JobConf conf, JobID id, String dir) {
    this.id = id;
    this.user = conf.getUser();
    this.name = conf.getJobName();
    this.queue = conf.getQueueName();
    this.jobFile = dir + "/job.xml";
  }

  /** Returns null once the job has started, or else why it is one for stock Hadoop. */
  String submit(Message description, Credentials credentials, boolean isLocal)
      throws IOException, InterruptedException {
    engine = new EngineProcess(credentials);
    boolean started = false;
    try {
      Reply reply = new Reply();
      try {
        engine.channel.send(description);
        engine.channel.receive(reply);
      } catch (IOException error) {
        return "no stampede program beside " + EngineProcess.bridge() + " or on PATH answers";
      }
      if (reply.tag == Tag.LEVEL) {
        String level = reply.getString();
        String reason = reply.getString();
        if (level.equals("stock")) {
          return reason;
        }
        Client.LOG.info("{} runs at level {}{}", id, level, reason.isEmpty() ? "" : ": " + reason);
        engine.channel.receive(reply);
      }
      if (reply.tag != Tag.STARTED) {
        throw new IOException("Failed to run job : " + reply.getString());
      }
      url = reply.getString();
      Thread follower = new Thread(this::follow, "stampede " + id);
      // As with Hadoop's, a driver whose main returns still waits for a local job.
      follower.setDaemon(!isLocal);
      follower.start();
      started = true;
      return null;
    } finally {
      if (!started) {
        engine.close();
      }
    }
  }

  private void follow() {
    try {
      Reply reply = new Reply();
      do {
        note(engine.channel.receive(reply));
      } while (reply.tag != Tag.DONE);
    } catch (IOException | RuntimeException error) {
      finish(State.FAILED, "The job's fate is unknown, since " + error.getMessage());
    } finally {
      engine.close();
    }
  }

  private synchronized void note(Reply reply) {
    if (reply.tag == Tag.PROGRESS) {
      state = State.RUNNING;
      maps = reply.getFloat();
      reduces = reply.getFloat();
    } else if (reply.tag == Tag.ATTEMPT) {
      state = State.RUNNING;
      noteAttempt(reply);
    } else {
      State ending = State.valueOf(reply.getString());
      String cause = reply.getString();
      counters = reply.getInt() == 0 && ending == State.SUCCEEDED ? null : countersOf(reply);
      finish(ending, cause);
    }
  }

  private void noteAttempt(Reply reply) {
    TaskAttemptID attempt = TaskAttemptID.forName(reply.getString());
    TaskCompletionEvent.Status status = TaskCompletionEvent.Status.valueOf(reply.getString());
    String trace = reply.getString();
    long started = startTime + reply.getLong();
    long finished = startTime + reply.getLong();
    TaskID task = TaskID.downgrade(attempt.getTaskID());
    boolean isMap = task.getTaskType() == TaskType.MAP;
    events.add(new TaskCompletionEvent(events.size(), attempt, task.getId(), isMap, status, ""));
    boolean done = status == TaskCompletionEvent.Status.SUCCEEDED;
    if (!done) {
      diagnostics.put(attempt.toString(), "Error: " + trace);
    }
    if (done || !reports.containsKey(task)) {
      TIPStatus ending = done ? TIPStatus.COMPLETE : TIPStatus.valueOf(status.name());
      String[] causes = diagnostics(attempt);
      Counters own = countersOf(reply);
      reports.put(
          task,
          new TaskReport(task, 1, status.name(), causes, ending, started, finished, own) {
            @Override
            public TaskAttemptID getSuccessfulTaskAttemptId() {
              return done ? attempt : super.getSuccessfulTaskAttemptId();
            }
          });
    }
  }

  /** Null if they are more than this JVM may hold, which says nothing of the job's fate. */
  private Counters countersOf(Reply reply) {
    try {
      return CounterNames.read(reply);
    } catch (LimitExceededException error) {
      Client.LOG.warn("The counters of {} cannot be shown: {}", id, error.getMessage());
      return null;
    }
  }

  private synchronized void finish(State ending, String cause) {
    state = ending;
    failure = cause;
    finishTime = System.currentTimeMillis();
    notifyAll();
  }

  synchronized JobStatus status() {
    return new Snapshot();
  }

  synchronized Counters counters() {
    return counters;
  }

  synchronized TaskCompletionEvent[] events(int first, int most) {
    return events.stream().skip(first).limit(most).toArray(TaskCompletionEvent[]::new);
  }

  synchronized String[] diagnostics(TaskAttemptID attempt) {
    String trace = diagnostics.get(attempt.toString());
    return trace == null ? new String[0] : new String[] {trace};
  }

  synchronized TaskReport[] reports(TaskType type) {
    return reports.values().stream()
        .filter(report -> report.getTaskID().getTaskType() == type)
        .toArray(TaskReport[]::new);
  }

  /** Returns once the job has ended. */
  synchronized void kill() throws InterruptedException {
    try {
      engine.channel.send(new Message(Tag.KILL));
    } catch (IOException error) {
      Client.LOG.debug("{} has ended already", id, error);
    }
    while (finishTime == 0) {
      wait();
    }
  }

  /** A subclass, because the setters are protected. */
  private final class Snapshot extends JobStatus {
    Snapshot() {
      super(
          id,
          state == State.PREP ? 0 : 1,
          maps,
          reduces,
          finishTime == 0 ? 0 : 1,
          state,
          JobPriority.DEFAULT,
          user,
          name,
          queue,
          jobFile,
          url);
      setStartTime(startTime);
      setFinishTime(finishTime);
      setFailureInfo(failure);
    }
  }
}
