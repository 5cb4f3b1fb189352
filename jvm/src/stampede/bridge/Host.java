package stampede.bridge;

import java.io.ByteArrayInputStream;
import java.io.File;
import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.net.URI;
import java.net.URL;
import java.net.URLClassLoader;
import java.security.PrivilegedExceptionAction;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.counters.Limits;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.SecurityUtil;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.util.StringUtils;
import org.apache.hadoop.yarn.YarnUncaughtExceptionHandler;

/**
 * A JVM that the engine starts for one job. It runs attempts one at a time, or else the job's
 * committer. Its standard input is a socket to the engine, which leaves stdout to the job.
 */
public final class Host {
  private static final String CLOSE = "dfs.client.block.write.locateFollowingBlock.";

  final Channel channel;
  final Map<String, String> parameters;
  private final URL[] ownClassPath;
  private JobConf settings;
  private UserGroupInformation user;

  private Host(Channel channel, Map<String, String> parameters) throws IOException {
    this.channel = channel;
    this.parameters = parameters;
    this.ownClassPath = urls(System.getenv("STAMPEDE_OWN_CLASSPATH"));
    parameters.forEach(
        (name, value) -> {
          if (name.startsWith(Launch.PROPERTY)) {
            System.setProperty(name.substring(Launch.PROPERTY.length()), value);
          }
        });
  }

  /** Serves the engine until it hangs up. */
  public static void main(String[] args) throws IOException {
    Channel channel =
        new Channel(
            new FileInputStream(FileDescriptor.in), new FileOutputStream(FileDescriptor.in));
    System.setIn(new ByteArrayInputStream(new byte[0]));
    try {
      Reply order = channel.receive(new Reply());
      Host host = new Host(channel, order.getMap());
      if (host.parameters.get("runtime").equals(Provider.YARN)) {
        Preload.forTasks();
      }
      Thread.setDefaultUncaughtExceptionHandler(new YarnUncaughtExceptionHandler());
      JobCommit commit = new JobCommit(host);
      while (channel.tryReceive(order)) {
        if (order.tag == Tag.TASK) {
          new Attempt(host, order).run();
        } else {
          commit.obey(order);
        }
      }
    } catch (Throwable error) {
      channel.send(failure(error));
    } finally {
      // The job may have left threads that are not daemons.
      System.exit(0);
    }
  }

  static Message failure(Throwable error) {
    return failure(StringUtils.stringifyException(error), false);
  }

  static Message failure(String trace, boolean endsJob) {
    return new Message(Tag.FAILED).putInt(endsJob ? 1 : 0).putString(trace);
  }

  /** A loader in which the job's classes, and so their static fields, are new. */
  ClassLoader newLoader() {
    ClassLoader hadoop = Host.class.getClassLoader();
    return ownClassPath.length == 0 ? hadoop : new URLClassLoader(ownClassPath, hadoop);
  }

  /** Makes {@code loader} this thread's, and returns a new copy of the job's settings. */
  JobConf enter(ClassLoader loader) throws IOException {
    Thread.currentThread().setContextClassLoader(loader);
    if (settings == null) {
      settings = load();
      user = UserGroupInformation.getCurrentUser();
      if (parameters.get("runtime").equals(Provider.YARN)) {
        // A container may run under the NodeManager's own account.
        Credentials tokens = user.getCredentials();
        user = UserGroupInformation.createRemoteUser(parameters.get("user"));
        user.addCredentials(tokens);
      }
    }
    JobConf conf = new JobConf(settings);
    conf.setClassLoader(loader);
    conf.setCredentials(new Credentials(user.getCredentials()));
    return conf;
  }

  void asUser(PrivilegedExceptionAction<Void> work) throws IOException, InterruptedException {
    user.doAs(work);
  }

  private JobConf load() throws IOException {
    // Each of these adds its defaults when it is first used, which has all files parsed again.
    for (String type : new String[] {"mapred.JobConf", "hdfs.HdfsConfiguration"}) {
      try {
        Class.forName(Classes.HADOOP + type);
      } catch (ClassNotFoundException noHdfs) {
        break;
      }
    }
    JobConf conf = new JobConf(new Path(parameters.get("jobFile")));
    // A file is seldom complete at once, and Hadoop first sleeps 400 ms. The patience is the same.
    if (conf.getInt(CLOSE + "initial.delay.ms", 400) == 400
        && conf.getInt(CLOSE + "retries", 5) == 5) {
      conf.setInt(CLOSE + "initial.delay.ms", 6);
      conf.setInt(CLOSE + "retries", 11);
    }
    Limits.init(conf);
    UserGroupInformation.setConfiguration(conf);
    SecurityUtil.setConfiguration(conf);
    conf.set("mapreduce.framework.name", parameters.get("runtime"));
    conf.set("mapreduce.job.application.attempt.id", parameters.get("applicationAttempt"));
    locate(conf, "mapreduce.job.cache.files", "mapreduce.job.cache.local.files");
    locate(conf, "mapreduce.job.cache.archives", "mapreduce.job.cache.local.archives");
    return conf;
  }

  /** Says where on this machine the entries of one list of the distributed cache are. */
  private static void locate(JobConf conf, String remoteKey, String localKey) {
    List<String> paths = new ArrayList<>();
    for (String uri : conf.getStringCollection(remoteKey)) {
      paths.add(new File(System.getenv("STAMPEDE_CACHE"), linkName(URI.create(uri))).getPath());
    }
    if (!paths.isEmpty()) {
      conf.set(localKey, String.join(",", paths));
    }
  }

  static String linkName(URI cached) {
    return cached.getFragment() != null ? cached.getFragment() : new Path(cached).getName();
  }

  /** Expands a class path as the {@code java} command would. */
  private static URL[] urls(String classPath) throws IOException {
    List<URL> urls = new ArrayList<>();
    for (String entry : classPath.split(":")) {
      File file = new File(entry);
      if (file.getName().equals("*")) {
        File[] jars =
            file.getParentFile().listFiles((dir, name) -> name.matches(".*\\.(jar|JAR)"));
        if (jars != null) {
          Arrays.sort(jars);
          for (File jar : jars) {
            urls.add(jar.toURI().toURL());
          }
        }
      } else if (!entry.isEmpty()) {
        urls.add(file.toURI().toURL());
      }
    }
    return urls.toArray(new URL[0]);
  }
}
