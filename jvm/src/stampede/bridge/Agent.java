package stampede.bridge;

import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.List;
import java.util.ServiceConfigurationError;
import java.util.ServiceLoader;
import org.apache.hadoop.mapreduce.Cluster;
import org.apache.hadoop.mapreduce.protocol.ClientProtocolProvider;

/**
 * How {@code stampede jar} takes over a driver's jobs, whatever its arguments and settings say: it
 * puts our provider ahead of Hadoop's.
 */
public final class Agent {
  private Agent() {}

  /** Runs before the driver's {@code main}. */
  public static void premain(String options) {
    Preload.forDriver();
    try {
      Field providers = Cluster.class.getDeclaredField("frameworkLoader");
      providers.setAccessible(true);
      // Lazy, so that it also finds the providers in the driver's own jar.
      Iterable<ClientProtocolProvider> oursFirst =
          () -> {
            List<ClientProtocolProvider> all = new ArrayList<>();
            all.add(new Provider(true));
            try {
              ServiceLoader.load(ClientProtocolProvider.class).forEach(all::add);
            } catch (ServiceConfigurationError | LinkageError error) {
              System.err.println("stampede: a framework's provider cannot be loaded: " + error);
            }
            return all.iterator();
          };
      providers.set(null, oursFirst);
    } catch (ReflectiveOperationException | LinkageError error) {
      System.err.println("stampede: jobs run on stock Hadoop, since this one has " + error);
    }
  }
}
