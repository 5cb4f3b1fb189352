package stampede.bridge;

import static org.apache.hadoop.mapred.JobID.downgrade;

import java.io.IOException;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.JobID;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.TaskAttemptID;
import org.apache.hadoop.mapreduce.TaskType;
import org.apache.hadoop.mapreduce.protocol.ClientProtocol;
import org.apache.hadoop.security.Credentials;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A driver's view of the cluster. Hadoop's own client answers everything, but for the jobs that the
 * engine has taken.
 */
final class Client implements InvocationHandler {
  static final Logger LOG = LoggerFactory.getLogger("stampede.Client");

  private static final String POLL_MILLIS = "20";

  /** Shared, because every {@code Job} has a client of its own. */
  private static final Map<String, EngineJob> JOBS = new ConcurrentHashMap<>();

  final ClientProtocol stock;
  final String runtime;
  private final Configuration conf;
  private int requestedMaps;

  Client(ClientProtocol stock, Configuration conf, String runtime) {
    this.stock = stock;
    this.conf = conf;
    this.runtime = runtime;
  }

  @Override
  public Object invoke(Object proxy, Method method, Object[] args) throws Throwable {
    String name = method.getName();
    if (name.equals("getNewJobID")) {
      // By the time of submission, the number of splits has replaced it.
      requestedMaps = conf.getInt(MRJobConfig.NUM_MAPS, 1);
    } else if (name.equals("submitJob")) {
      submit((JobID) args[0], (String) args[1], (Credentials) args[2]);
    }
    Object subject = args == null ? null : args[0];
    if (subject instanceof TaskAttemptID) {
      subject = ((TaskAttemptID) subject).getJobID();
    }
    EngineJob job = subject instanceof JobID ? JOBS.get(subject.toString()) : null;
    switch (job == null ? "" : name) {
      case "submitJob":
      case "getJobStatus":
        return job.status();
      case "getJobCounters":
        return job.counters();
      case "getTaskCompletionEvents":
        return job.events((Integer) args[1], (Integer) args[2]);
      case "getTaskDiagnostics":
        return job.diagnostics((TaskAttemptID) args[0]);
      case "getTaskReports":
        return job.reports((TaskType) args[1]);
      case "killJob":
        job.kill();
        return null;
      case "killTask":
        throw new IOException("stampede cannot kill a single attempt");
      default:
        try {
          return method.invoke(stock, args);
        } catch (InvocationTargetException error) {
          throw error.getCause();
        }
    }
  }

  /** Returns without having submitted the job if it is one for stock Hadoop. */
  private void submit(JobID id, String dir, Credentials credentials)
      throws IOException, InterruptedException {
    JobConf settings = conf instanceof JobConf ? (JobConf) conf : new JobConf(conf);
    Message description =
        new Description(settings, downgrade(id), dir, runtime, requestedMaps).toMessage();
    EngineJob job = new EngineJob(settings, id, dir);
    String refusal = job.submit(description, credentials, runtime.equals(Provider.LOCAL));
    if (refusal == null) {
      JOBS.put(id.toString(), job);
      // The status is at hand, so a driver that polls for it need not sleep for seconds.
      for (String kind : new String[] {"completion", "progressmonitor"}) {
        String key = "mapreduce.client." + kind + ".pollinterval";
        if (Description.isDefault(conf, key)) {
          conf.set(key, POLL_MILLIS);
        }
      }
    } else if (conf.getBoolean("stampede.fallback", true)) {
      LOG.warn("{} runs at level stock: {}", id, refusal);
    } else {
      throw new IOException(refusal + ", and stampede.fallback is false");
    }
  }
}
