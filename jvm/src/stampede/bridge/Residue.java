package stampede.bridge;

import java.io.IOException;
import java.io.InputStream;
import java.io.PrintStream;
import java.lang.management.ManagementFactory;
import java.util.HashSet;
import java.util.Locale;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.TimeZone;
import java.util.regex.Pattern;
import org.apache.hadoop.fs.FileSystem;

/** What an attempt can leave in a JVM for the next one to find, noted before it runs. */
final class Residue {
  /** Threads that the JDK and Hadoop's clients start on demand, and that run no code of a job. */
  private static final Pattern SERVICE_THREAD =
      Pattern.compile(
          "(process reaper|Keep-Alive-|IPC Client|IPC Parameter Sending|LeaseRenewer|DataStreamer"
              + "|ResponseProcessor|ShortCircuitCache|StripedRead|org\\.apache\\.hadoop\\.).*");

  private static final long MAX_CLASS_BYTES = 160L << 20;

  private final Set<Thread> threads = new HashSet<>(Thread.getAllStackTraces().keySet());
  private final Map<?, ?> properties = (Properties) System.getProperties().clone();
  private final InputStream in = System.in;
  private final PrintStream out = System.out;
  private final PrintStream err = System.err;
  private final Locale locale = Locale.getDefault();
  private final TimeZone zone = TimeZone.getDefault();

  /** Undoes what can be undone, and returns whether the JVM is then fit for another attempt. */
  boolean clear() {
    System.out.flush();
    System.err.flush();
    System.setIn(in);
    System.setOut(out);
    System.setErr(err);
    System.getProperties().keySet().retainAll(properties.keySet());
    System.getProperties().putAll(properties);
    Locale.setDefault(locale);
    TimeZone.setDefault(zone);
    Thread.interrupted();
    try {
      // As at the exit of a task's own JVM, this closes files that were left open.
      FileSystem.closeAll();
    } catch (IOException error) {
      return false;
    }
    return !hasNewThreads() && !holdsMemory();
  }

  private boolean hasNewThreads() {
    return Thread.getAllStackTraces().keySet().stream()
        .anyMatch(it -> !threads.contains(it) && !SERVICE_THREAD.matcher(it.getName()).matches());
  }

  /** Hadoop's caches pin the classes of past attempts, with all that their static fields hold. */
  private static boolean holdsMemory() {
    Runtime heap = Runtime.getRuntime();
    long allowed = heap.maxMemory() / 8;
    if (heap.totalMemory() - heap.freeMemory() > 3 * allowed) {
      System.gc();
      if (heap.totalMemory() - heap.freeMemory() > allowed) {
        return true;
      }
    }
    return ManagementFactory.getMemoryMXBean().getNonHeapMemoryUsage().getUsed() > MAX_CLASS_BYTES;
  }
}
