package stampede.bridge;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.net.URL;
import java.nio.file.Files;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.ArrayList;
import java.util.Arrays;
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

  /** The SHA-256 of Apache's examples jar of 3.4.2. */
  private static final String STOCK_EXAMPLES =
      "54d4dd9ef7f5c7ee02aa432a5432be79d6cc918711ae32ef8f3b41e4424a5e55";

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

  /** Whether the class is as Apache released it, as far as its jar can show. */
  static boolean isHadoops(Class<?> type) throws IOException {
    if (!type.getName().startsWith(HADOOP + "examples.")) {
      return type.getName().startsWith(HADOOP) && isInLibrary(type);
    }
    for (File jar : jarsWith(type)) {
      if (jar.isFile() && sha256(Files.readAllBytes(jar.toPath())).equals(STOCK_EXAMPLES)) {
        return true;
      }
    }
    return false;
  }

  private static boolean isInLibrary(Class<?> type) throws IOException {
    return jarsWith(type).stream().anyMatch(jar -> jar.getName().startsWith("hadoop-"));
  }

  /** All of them, since a driver's own classes are loaded from where its jar was unpacked. */
  private static List<File> jarsWith(Class<?> type) throws IOException {
    List<File> jars = new ArrayList<>();
    for (URL copy : Collections.list(type.getClassLoader().getResources(fileOf(type)))) {
      if (copy.getProtocol().equals("jar")) {
        jars.add(new File(copy.getPath().replaceAll("^file:|!/.*", "")));
      }
    }
    return jars;
  }

  private static Class<?> outermost(Class<?> type) {
    return type.getEnclosingClass() == null ? type : outermost(type.getEnclosingClass());
  }

  static String fileOf(Class<?> type) {
    return type.getName().replace('.', '/') + ".class";
  }

  private static String digest(Class<?> type) throws IOException {
    DataOutputBuffer files = new DataOutputBuffer();
    appendFiles(type, files);
    return sha256(Arrays.copyOf(files.getData(), files.getLength()));
  }

  private static String sha256(byte[] bytes) throws IOException {
    try {
      return StringUtils.byteToHexString(MessageDigest.getInstance("SHA-256").digest(bytes));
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
}
