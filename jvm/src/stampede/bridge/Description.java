package stampede.bridge;

import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.regex.Pattern;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.WritableComparator;
import org.apache.hadoop.io.serializer.SerializationFactory;
import org.apache.hadoop.io.serializer.WritableSerialization;
import org.apache.hadoop.mapred.FileOutputFormat;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.JobID;
import org.apache.hadoop.mapreduce.OutputCommitter;
import org.apache.hadoop.mapreduce.TaskType;
import org.apache.hadoop.mapreduce.lib.output.NullOutputFormat;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.util.VersionInfo;

/**
 * What the engine's planner is told of a job: its settings, and the facts that take a JVM to find
 * out. src/planner/java/description.rs reads it, and the planner makes every decision.
 */
final class Description {
  private static final Pattern HADOOPS_DEFAULTS =
      Pattern.compile("(core|hdfs|hdfs-rbf|mapred|yarn)-default\\.xml");

  private final JobConf conf;
  private final Map<String, String> facts = new HashMap<>();

  Description(JobConf conf, JobID id, String dir, String runtime, int requestedMaps)
      throws IOException, InterruptedException {
    this.conf = conf;
    Path staging = new Path(dir);
    put("bridge", EngineProcess.bridge());
    put("version", VersionInfo.getVersion());
    put("job", id);
    put("staging", staging.getFileSystem(conf).makeQualified(staging));
    put("runtime", runtime);
    put("requestedMaps", requestedMaps);
    UserGroupInformation user = UserGroupInformation.getCurrentUser();
    // The engine is another process, which finds a ticket cache and tokens but no other login.
    boolean isOwn = user.isFromKeytab() || !user.equals(UserGroupInformation.getLoginUser());
    put("ownLogin", UserGroupInformation.isSecurityEnabled() && isOwn);
    try {
      put("mapMemory", conf.getMemoryRequired(TaskType.MAP));
      put("reduceMemory", conf.getMemoryRequired(TaskType.REDUCE));
      describeCommitter(id);
      if (conf.getNumReduceTasks() > 0) {
        describeKeys();
      }
      Classes.describeHadoops(conf, facts);
      if (runtime.equals(Provider.LOCAL)) {
        boolean checks = conf.getBoolean("stampede.java.check-statics", true);
        put("staticField", checks ? Statics.firstShared(conf) : null);
        Launch.describeLocal(conf, facts);
      } else {
        Launch.describeOnYarn(conf, facts);
      }
    } catch (IOException | ClassNotFoundException | RuntimeException | LinkageError error) {
      // Stock Hadoop may never ask the driver for this, or else has its own way of failing.
      put("obstacle", error);
    }
  }

  /** Whether nobody has chosen the value of {@code key}. */
  static boolean isDefault(Configuration conf, String key) {
    String[] sources = conf.getPropertySources(key);
    return sources == null || sources.length > 0 && HADOOPS_DEFAULTS.matcher(sources[0]).matches();
  }

  private void put(String fact, Object value) {
    if (value != null) {
      facts.put(fact, value.toString());
    }
  }

  /** The engine has its own form of Hadoop's usual committer, which saves it a JVM. */
  private void describeCommitter(JobID id)
      throws IOException, InterruptedException, ClassNotFoundException {
    OutputCommitter committer = JobCommit.create(new JobConf(conf), id);
    Path output = null;
    if (conf.getUseNewMapper() != JobCommit.usesNewApi(conf)) {
      put("committer", "one for each API");
    } else if (!JobCommit.isUsual(committer, conf)) {
      put("committer", committer.getClass().getName());
    } else if (committer.getClass().getEnclosingClass() != NullOutputFormat.class) {
      output = FileOutputFormat.getOutputPath(conf);
    }
    put("output", output == null ? null : output.getFileSystem(conf).makeQualified(output));
  }

  private void describeKeys() {
    Class<?> key = conf.getMapOutputKeyClass();
    Class<?> comparator = conf.getOutputKeyComparator().getClass();
    Object serialization = new SerializationFactory(conf).getSerialization(key);
    put("keyClass", key.getName());
    put("valueClass", conf.getMapOutputValueClass().getName());
    // The base class defers to the key's own compareTo.
    put("comparator", comparator == WritableComparator.class ? null : comparator.getName());
    put(
        "writableKey",
        serialization != null && serialization.getClass() == WritableSerialization.class);
  }

  Message toMessage() {
    Map<String, String> chosen = new HashMap<>();
    Map<String, String> defaults = new HashMap<>();
    for (Map.Entry<String, String> setting : conf) {
      String key = setting.getKey();
      (isDefault(conf, key) ? defaults : chosen).put(key, expand(key, setting.getValue()));
    }
    return new Message(Tag.JOB).putMap(facts).putMap(chosen).putMap(defaults);
  }

  private String expand(String key, String raw) {
    try {
      String expanded = raw.contains("${") ? conf.get(key) : null;
      return expanded == null ? raw : expanded;
    } catch (IllegalStateException circular) {
      return raw;
    }
  }
}
