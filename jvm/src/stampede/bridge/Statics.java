package stampede.bridge;

import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.security.CodeSource;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.mapred.JobConf;

/**
 * Hadoop runs local tasks inside the driver, so the two can talk through a static field. This looks
 * for one that could serve: in each class of the user's that a setting names, and in each that
 * those name in turn.
 */
final class Statics {
  private static final Pattern CLASS_NAME = Pattern.compile("(?=.*\\p{Lu})[\\p{L}\\d_$.]{1,500}");
  private static final Pattern HADOOP_JAR =
      Pattern.compile("hadoop-(common|hdfs|yarn|mapreduce)-.*\\.jar");

  private static final int UTF8 = 1;
  private static final int CLASS = 7;
  private static final int STRING = 8;

  /** The size of each other kind of constant, by its tag. */
  private static final int[] ENTRY_BYTES = {
    0, 0, 0, 4, 4, 8, 8, 0, 0, 4, 4, 4, 4, 0, 0, 3, 2, 4, 4, 2, 2
  };

  private final ClassLoader loader;
  private final Set<String> seen = new HashSet<>();
  private final Queue<Class<?>> pending = new ArrayDeque<>();

  /** Whether each jar or directory of the JVM's class path is the user's. */
  private final Map<File, Boolean> places = new HashMap<>();

  private Statics(ClassLoader loader) {
    this.loader = loader;
  }

  /** Returns the name of such a field, or null. */
  static String firstShared(JobConf conf) throws IOException {
    Statics search = new Statics(conf.getClassLoader());
    for (String key : Classes.ROLES) {
      Class<?> type = search.load(conf.getTrimmed(key, ""));
      if (type != null && !type.getName().startsWith(Classes.HADOOP)) {
        search.places.put(placeOf(type), true);
      }
    }
    for (Map.Entry<String, String> setting : conf) {
      if (!Description.isDefault(conf, setting.getKey())) {
        for (String word : setting.getValue().split("[\\s,;:=()\"]+")) {
          search.visit(word);
        }
      }
    }
    return search.run();
  }

  private String run() throws IOException {
    for (Class<?> type = pending.poll(); type != null; type = pending.poll()) {
      for (Field field : type.getDeclaredFields()) {
        if (Modifier.isStatic(field.getModifiers()) && !field.isSynthetic() && canChange(field)) {
          return type.getName() + "." + field.getName();
        }
      }
      for (String name : namesIn(type)) {
        visit(name);
      }
    }
    return null;
  }

  private void visit(String name) throws IOException {
    Class<?> type = seen.add(name) ? load(name) : null;
    if (type != null && isUsers(type)) {
      pending.add(type);
    }
  }

  /** Runs no initialiser. Returns null for what is not the name of a class. */
  private Class<?> load(String name) {
    try {
      return CLASS_NAME.matcher(name).matches() ? Class.forName(name, false, loader) : null;
    } catch (ClassNotFoundException | NoClassDefFoundError absent) {
      return null;
    }
  }

  private boolean isUsers(Class<?> type) throws IOException {
    ClassLoader system = ClassLoader.getSystemClassLoader();
    ClassLoader owner = type.getClassLoader();
    if (owner == null || owner == system.getParent() || Classes.isHadoops(type)) {
      return false;
    }
    return owner != system || places.computeIfAbsent(placeOf(type), it -> !isInstalled(it));
  }

  private static File placeOf(Class<?> type) {
    CodeSource source = type.getProtectionDomain().getCodeSource();
    return new File(source == null ? "" : source.getLocation().getPath()).getAbsoluteFile();
  }

  /** The libraries that come with Hadoop lie beside its jars, or in a directory beside them. */
  private static boolean isInstalled(File jar) {
    File dir = jar.getParentFile();
    return jar.isFile() && (holdsHadoop(dir) || holdsHadoop(dir.getParentFile()));
  }

  private static boolean holdsHadoop(File dir) {
    String[] jars = dir == null ? null : dir.list((in, name) -> HADOOP_JAR.matcher(name).matches());
    return jars != null && jars.length > 0;
  }

  private boolean canChange(Field field) throws IOException {
    Class<?> type = field.getType();
    if (!Modifier.isFinal(field.getModifiers())) {
      return !type.getSimpleName().matches("Log|Logger");
    }
    if (Writable.class.isAssignableFrom(type) && Modifier.isPrivate(field.getModifiers())) {
      // The constant or the scratch record of nearly every mapper.
      return Configuration.class.isAssignableFrom(type) || Map.class.isAssignableFrom(type);
    }
    return type.isArray()
        || Writable.class.isAssignableFrom(type)
        || Collection.class.isAssignableFrom(type)
        || Map.class.isAssignableFrom(type)
        || Appendable.class.isAssignableFrom(type)
        || type.getName().startsWith("java.util.concurrent.")
        || (type.isEnum() ? hasState(type) : !type.isPrimitive() && isUsers(type));
  }

  private static boolean hasState(Class<?> type) {
    return Arrays.stream(type.getDeclaredFields())
        .anyMatch(field -> !Modifier.isFinal(field.getModifiers()) && !field.isSynthetic());
  }

  /** The classes and the strings in a class file's constant pool. */
  private static List<String> namesIn(Class<?> type) throws IOException {
    InputStream file = type.getClassLoader().getResourceAsStream(Classes.fileOf(type));
    if (file == null) {
      throw new IOException(type.getName() + " has no class file");
    }
    try (DataInputStream in = new DataInputStream(new BufferedInputStream(file))) {
      in.readLong();
      String[] texts = new String[in.readUnsignedShort()];
      List<Integer> named = new ArrayList<>();
      for (int index = 1; index < texts.length; index++) {
        int tag = in.readUnsignedByte();
        if (tag == UTF8) {
          texts[index] = in.readUTF();
        } else if (tag == CLASS || tag == STRING) {
          named.add(in.readUnsignedShort());
        } else {
          in.readFully(new byte[ENTRY_BYTES[tag]]);
          // A long or a double takes two places.
          index += ENTRY_BYTES[tag] / 8;
        }
      }
      return named.stream().map(at -> texts[at].replace('/', '.')).collect(Collectors.toList());
    }
  }
}
