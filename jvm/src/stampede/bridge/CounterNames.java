package stampede.bridge;

import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.mapreduce.Counter;
import org.apache.hadoop.mapreduce.CounterGroup;
import org.apache.hadoop.mapreduce.Counters;
import org.apache.hadoop.mapreduce.FileSystemCounter;
import org.apache.hadoop.mapreduce.JobCounter;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.apache.hadoop.mapreduce.counters.CounterGroupBase;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormatCounter;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormatCounter;
import org.apache.hadoop.mapreduce.util.ResourceBundles;

/**
 * Counters to and from the engine, which knows Hadoop's own by their display names. A job's
 * counters keep the names that its code uses.
 */
final class CounterNames {
  private static final List<Class<? extends Enum<?>>> BUILT_IN =
      Arrays.asList(
          TaskCounter.class,
          JobCounter.class,
          FileInputFormatCounter.class,
          FileOutputFormatCounter.class);
  private static final String FILE_SYSTEM = FileSystemCounter.class.getName();

  private CounterNames() {}

  static Message write(Iterable<? extends CounterGroupBase<?>> groups, Message message) {
    for (CounterGroupBase<?> group : groups) {
      String name = group.getName();
      boolean builtIn =
          name.equals(FILE_SYSTEM) || BUILT_IN.stream().anyMatch(it -> it.getName().equals(name));
      for (Counter counter : group) {
        message.putString(builtIn ? group.getDisplayName() : name);
        message.putString(builtIn ? counter.getDisplayName() : counter.getName());
        message.putLong(counter.getValue());
      }
    }
    return message;
  }

  /** Reads the rest of {@code reply}. */
  static Counters read(Reply reply) {
    Counters counters = new Counters();
    if (!reply.hasMore()) {
      return counters;
    }
    Map<List<String>, Enum<?>> builtIn = new HashMap<>();
    for (Class<? extends Enum<?>> type : BUILT_IN) {
      for (Enum<?> key : type.getEnumConstants()) {
        builtIn.put(Arrays.asList(groupTitle(type.getName()), title(key)), key);
      }
    }
    while (reply.hasMore()) {
      String group = reply.getString();
      String name = reply.getString();
      Enum<?> key = builtIn.get(Arrays.asList(group, name));
      (key != null ? counters.findCounter(key) : find(counters, group, name))
          .increment(reply.getLong());
    }
    return counters;
  }

  private static Counter find(Counters counters, String group, String name) {
    if (group.equals(groupTitle(FILE_SYSTEM))) {
      for (FileSystemCounter key : FileSystemCounter.values()) {
        if (name.endsWith(": " + title(key))) {
          return counters.findCounter(name.substring(0, name.indexOf(": ")), key);
        }
      }
    }
    CounterGroup own = counters.getGroup(group);
    return own.findCounter(name);
  }

  private static String groupTitle(String group) {
    return ResourceBundles.getCounterGroupName(group, group);
  }

  private static String title(Enum<?> key) {
    String group = key.getDeclaringClass().getName();
    return ResourceBundles.getCounterName(group, key.name(), key.name());
  }
}
