package stampede.bridge;

import java.io.File;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.net.URI;
import java.net.URISyntaxException;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TimeZone;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.TaskType;
import org.apache.hadoop.mapreduce.v2.util.MRApps;

/**
 * How a job's JVMs are started. Every part is text for a shell, because Hadoop's class paths and
 * options are: they refer to variables that only the node knows.
 */
final class Launch {
  /** Starts the name of a fact that is a system property for tasks. */
  static final String PROPERTY = "property.";

  /** Options that tie a JVM to a port or a file, which a second JVM cannot share. */
  private static final Pattern DRIVERS_OWN =
      Pattern.compile(
          "-(javaagent|agent|Xrun|Xdebug|Xlog|Xms|Dcom\\.sun\\.management|XX:StartFlight).*");

  private static final Pattern JVMS_OWN =
      Pattern.compile("(java(?!\\.security\\.)|sun|jdk|os|user|com\\.sun)\\..*");

  private Launch() {}

  /** A local task's JVM is like the driver's, in which Hadoop would have run it. */
  static void describeLocal(JobConf conf, Map<String, String> facts) throws IOException {
    List<String> options = new ArrayList<>();
    for (String option : ManagementFactory.getRuntimeMXBean().getInputArguments()) {
      // Other properties may be secret, and do not belong on a command line.
      boolean isProperty = option.startsWith("-D");
      boolean isForStart = option.matches("-D(java|sun|jdk|user|file)\\..*");
      if (!DRIVERS_OWN.matcher(option).matches() && (!isProperty || isForStart)) {
        options.add(quote(option));
      }
    }
    // The driver may have set these since it started.
    options.add(quote("-Duser.timezone=" + TimeZone.getDefault().getID()));
    addLocale(Locale.getDefault(), "", options);
    addLocale(Locale.getDefault(Locale.Category.FORMAT), ".format", options);
    for (String name : System.getProperties().stringPropertyNames()) {
      if (!JVMS_OWN.matcher(name).matches()) {
        facts.put(PROPERTY + name, System.getProperty(name));
      }
    }
    List<String> hadoop = new ArrayList<>();
    for (String entry : System.getProperty("java.class.path").split(":")) {
      hadoop.add(quote(new File(entry).getAbsolutePath()));
    }
    hadoop.add(quote(EngineProcess.bridge().getPath()));
    List<String> own = new ArrayList<>();
    addEntries(conf.getClassLoader(), own);
    addEntries(Thread.currentThread().getContextClassLoader(), own);
    addCached(conf, MRJobConfig.CLASSPATH_FILES, MRJobConfig.CACHE_FILES, own);
    addCached(conf, MRJobConfig.CLASSPATH_ARCHIVES, MRJobConfig.CACHE_ARCHIVES, own);
    facts.put("java", quote(System.getProperty("java.home") + "/bin/java"));
    facts.put("hadoopClassPath", String.join(":", hadoop));
    facts.put("ownClassPath", own.stream().distinct().collect(Collectors.joining(":")));
    for (String role : new String[] {"map", "reduce", "committer"}) {
      facts.put(role + "Options", String.join(" ", options));
    }
  }

  private static void addLocale(Locale locale, String category, List<String> options) {
    options.add(quote("-Duser.language" + category + "=" + locale.getLanguage()));
    options.add(quote("-Duser.script" + category + "=" + locale.getScript()));
    options.add(quote("-Duser.country" + category + "=" + locale.getCountry()));
    options.add(quote("-Duser.variant" + category + "=" + locale.getVariant()));
  }

  /** Adds what the loaders below the system's would search, in their order. */
  private static void addEntries(ClassLoader loader, List<String> entries) throws IOException {
    if (loader == null || loader == ClassLoader.getSystemClassLoader()) {
      return;
    }
    if (loader.getClass() != URLClassLoader.class) {
      throw new IOException("the driver loads its classes with a " + loader.getClass().getName());
    }
    addEntries(loader.getParent(), entries);
    for (URL url : ((URLClassLoader) loader).getURLs()) {
      try {
        entries.add(quote(new File(url.toURI()).getPath()));
      } catch (URISyntaxException error) {
        throw new IOException(error);
      }
    }
  }

  private static void addCached(JobConf conf, String pathKey, String cacheKey, List<String> own) {
    for (String entry : conf.getStringCollection(pathKey)) {
      for (String cached : conf.getStringCollection(cacheKey)) {
        URI uri = URI.create(cached);
        if (uri.getPath().equals(new Path(entry).toUri().getPath())) {
          own.add("\"$STAMPEDE_CACHE\"/" + quote(Host.linkName(uri)));
        }
      }
    }
  }

  private static String quote(String word) {
    return "'" + word.replace("'", "'\\''") + "'";
  }

  /** On YARN it is like the JVM that Hadoop would have started. */
  static void describeOnYarn(JobConf conf, Map<String, String> facts) throws IOException {
    Map<String, String> environment = new HashMap<>();
    MRApps.setClasspath(environment, conf);
    String classPath = forShell(environment.getOrDefault("CLASSPATH", ""));
    int own = classPath.indexOf(":" + MRJobConfig.JOB_JAR + "/*");
    if (own < 0 || conf.getBoolean(MRJobConfig.MAPREDUCE_JOB_USER_CLASSPATH_FIRST, false)) {
      own = classPath.length();
    }
    facts.put("java", "\"$JAVA_HOME/bin/java\"");
    facts.put("hadoopClassPath", '"' + classPath.substring(0, own) + '"');
    if (own < classPath.length()) {
      facts.put("ownClassPath", '"' + classPath.substring(own + 1) + '"');
    }
    describeTasks(conf, TaskType.MAP, "map", facts);
    describeTasks(conf, TaskType.REDUCE, "reduce", facts);
    String master =
        conf.get(MRJobConfig.MR_AM_ADMIN_COMMAND_OPTS, "")
            + " "
            + conf.get(MRJobConfig.MR_AM_COMMAND_OPTS, "");
    facts.put("committerOptions", options(conf, master, MRJobConfig.MR_AM_LOG_LEVEL));
  }

  private static void describeTasks(
      JobConf conf, TaskType type, String role, Map<String, String> facts) {
    String options = conf.getTaskJavaOpts(type);
    facts.put(role + "Heap", Integer.toString(JobConf.parseMaximumHeapSizeMB(options)));
    facts.put(role + "Options", options(conf, options, "mapreduce." + role + ".log.level"));
  }

  private static String options(JobConf conf, String given, String levelKey) {
    String log4j =
        conf.get(MRJobConfig.MAPREDUCE_JOB_LOG4J_PROPERTIES_FILE, "container-log4j.properties");
    return String.join(
        " ",
        forShell(given).replace('\n', ' '),
        "-Djava.io.tmpdir=\"$STAMPEDE_TMP\"",
        quote("-Dlog4j.configuration=" + log4j.substring(log4j.lastIndexOf('/') + 1)),
        forShell("-Dyarn.app.container.log.dir=\"<LOG_DIR>\""),
        "-Dyarn.app.container.log.filesize=0 -Dhadoop.root.logfile=syslog",
        quote("-Dhadoop.root.logger=" + conf.get(levelKey, "INFO") + ",CLA"));
  }

  /** Replaces the marks that a NodeManager would. The engine opens the JDK's modules itself. */
  private static String forShell(String text) {
    return text.replace("<LOG_DIR>", "${LOG_DIRS%%,*}")
        .replace("<CPS>", ":")
        .replace("<ADD_OPENS>", "")
        .replaceAll("\\{\\{(\\w+)}}", "\\${$1}");
  }
}
