package stampede.bridge;

import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.net.URL;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.io.DataOutputBuffer;
import org.apache.hadoop.io.IOUtils;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.util.StringUtils;

/** What the driver can learn from the classes that a job names. */
final class Classes {
  static final String HADOOP = "org.apache.hadoop.";

  /** The settings that name the code that tasks run, in the old API and in the new. */
  static final List<String> ROLES =
      Arrays.asList(
          "mapred.mapper.class",
          "mapreduce.job.map.class",
          "mapred.combiner.class",
          "mapreduce.job.combine.class",
          "mapred.reducer.class",
          "mapreduce.job.reduce.class",
          "mapred.partitioner.class",
          "mapreduce.job.partitioner.class",
          "mapred.input.format.class",
          "mapreduce.job.inputformat.class",
          "mapred.output.format.class",
          "mapreduce.job.outputformat.class",
          "mapred.output.committer.class",
          "mapreduce.job.output.key.comparator.class",
          "mapreduce.job.output.group.comparator.class");

  private Classes() {}

  /**
   * A name in Hadoop's packages proves nothing: people edit an example and keep its name. So for
   * each such class this gives a digest, unless it is in one of Hadoop's libraries.
   */
  static void describeHadoops(JobConf conf, Map<String, String> facts) throws IOException {
    for (String key : ROLES) {
      String name = conf.getTrimmed(key, "");
      Class<?> type = name.startsWith(HADOOP) ? conf.getClassByNameOrNull(name) : null;
      if (type != null && (name.startsWith(HADOOP + "examples.") || !isInLibrary(type))) {
        Class<?> outermost = outermost(type);
        facts.put("digest." + outermost.getName(), digest(outermost));
      }
    }
  }

  private static boolean isInLibrary(Class<?> type) throws IOException {
    List<URL> copies = Collections.list(type.getClassLoader().getResources(fileOf(type)));
    return copies.stream().anyMatch(url -> url.getPath().matches(".*/hadoop-[^/]*\\.jar!.*"));
  }

  private static Class<?> outermost(Class<?> type) {
    return type.getEnclosingClass() == null ? type : outermost(type.getEnclosingClass());
  }

  private static String fileOf(Class<?> type) {
    return type.getName().replace('.', '/') + ".class";
  }

  private static String digest(Class<?> type) throws IOException {
    DataOutputBuffer files = new DataOutputBuffer();
    appendFiles(type, files);
    try {
      MessageDigest digest = MessageDigest.getInstance("SHA-256");
      digest.update(files.getData(), 0, files.getLength());
      return StringUtils.byteToHexString(digest.digest());
    } catch (NoSuchAlgorithmException error) {
      throw new IOException(error);
    }
  }

  /** The class's file, and those of its members by name. */
  private static void appendFiles(Class<?> type, DataOutputBuffer files) throws IOException {
    try (InputStream in = type.getClassLoader().getResourceAsStream(fileOf(type))) {
      IOUtils.copyBytes(in, files, 8192, false);
    }
    Class<?>[] members = type.getDeclaredClasses();
    Arrays.sort(members, Comparator.comparing(Class::getName));
    for (Class<?> member : members) {
      appendFiles(member, files);
    }
  }

  /**
   * Hadoop runs local tasks inside the driver, so the two can talk through a static field. Returns
   * one that could serve for that, in the job's classes or those around and above them, or null.
   */
  static String firstStaticField(JobConf conf) {
    for (String key : ROLES) {
      String name = conf.getTrimmed(key);
      String field = name == null ? null : firstStaticField(conf.getClassByNameOrNull(name));
      if (field != null) {
        return field;
      }
    }
    return null;
  }

  private static String firstStaticField(Class<?> type) {
    if (type == null || type.getClassLoader() == null || type.getName().startsWith(HADOOP)) {
      return null;
    }
    for (Field field : type.getDeclaredFields()) {
      if (Modifier.isStatic(field.getModifiers()) && !field.isSynthetic() && canChange(field)) {
        return type.getName() + "." + field.getName();
      }
    }
    String above = firstStaticField(type.getSuperclass());
    return above != null ? above : firstStaticField(type.getEnclosingClass());
  }

  private static boolean canChange(Field field) {
    Class<?> type = field.getType();
    if (!Modifier.isFinal(field.getModifiers())) {
      return !type.getSimpleName().matches("Log|Logger");
    }
    return Collection.class.isAssignableFrom(type)
        || Map.class.isAssignableFrom(type)
        || type.getName().startsWith("java.util.concurrent.");
  }
}
