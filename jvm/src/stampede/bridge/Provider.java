package stampede.bridge;

import java.io.IOException;
import java.lang.reflect.Proxy;
import java.net.InetSocketAddress;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.LocalJobRunner;
import org.apache.hadoop.mapred.YARNRunner;
import org.apache.hadoop.mapred.YarnClientProtocolProvider;
import org.apache.hadoop.mapreduce.MRConfig;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.counters.Limits;
import org.apache.hadoop.mapreduce.protocol.ClientProtocol;
import org.apache.hadoop.mapreduce.protocol.ClientProtocolProvider;

/** Answers to {@code mapreduce.framework.name=stampede}. */
public final class Provider extends ClientProtocolProvider {
  static final String LOCAL = "local";
  static final String YARN = "yarn";
  private static final String OURS = "stampede";

  /** Whether it answers to {@code local} and {@code yarn} too. */
  private final boolean takesOver;

  /** The provider that Hadoop finds on the class path. */
  public Provider() {
    this(false);
  }

  Provider(boolean takesOver) {
    this.takesOver = takesOver;
  }

  @Override
  public ClientProtocol create(Configuration conf) throws IOException {
    String runtime = conf.getTrimmed(MRConfig.FRAMEWORK_NAME, LOCAL);
    boolean isAskedFor = runtime.equals(OURS);
    if (!isAskedFor && !(takesOver && (runtime.equals(LOCAL) || runtime.equals(YARN)))) {
      return null;
    }
    for (String name : System.getProperties().stringPropertyNames()) {
      if (name.startsWith("stampede.")) {
        conf.setIfUnset(name, System.getProperty(name));
      }
    }
    if (isAskedFor) {
      runtime = chooseRuntime(conf);
    }
    // A JVM reads its limits once, and would otherwise take the site's for the job's counters.
    if (!Description.isDefault(conf, MRJobConfig.COUNTERS_MAX_KEY)) {
      Limits.init(conf);
    }
    conf.setBoolean("mapreduce.client.libjars.wildcard", false);
    ClientProtocol stock = runtime.equals(LOCAL) ? local(conf) : yarn(conf);
    Class<?>[] protocol = {ClientProtocol.class};
    Client client = new Client(stock, conf, runtime);
    return (ClientProtocol)
        Proxy.newProxyInstance(Provider.class.getClassLoader(), protocol, client);
  }

  private static String chooseRuntime(Configuration conf) throws IOException {
    String runtime = conf.getTrimmed("stampede.runtime");
    if (runtime == null) {
      return new JobConf().getTrimmed(MRConfig.FRAMEWORK_NAME, LOCAL).equals(LOCAL) ? LOCAL : YARN;
    }
    if (!runtime.equals(LOCAL) && !runtime.equals(YARN)) {
      throw new IOException("stampede.runtime is " + runtime + ", not local or yarn");
    }
    return runtime;
  }

  private static ClientProtocol local(Configuration conf) throws IOException {
    conf.setInt(MRJobConfig.NUM_MAPS, 1);
    return new LocalJobRunner(conf);
  }

  private static ClientProtocol yarn(Configuration conf) {
    return new YARNRunner(conf);
  }

  @Override
  public ClientProtocol create(InetSocketAddress address, Configuration conf) throws IOException {
    return create(conf);
  }

  @Override
  public void close(ClientProtocol protocol) throws IOException {
    Client client = (Client) Proxy.getInvocationHandler(protocol);
    if (client.runtime.equals(YARN)) {
      new YarnClientProtocolProvider().close(client.stock);
    }
  }
}
