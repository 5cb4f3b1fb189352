package stampede.bridge;

import java.io.DataOutputStream;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.lang.ProcessBuilder.Redirect;
import java.net.URISyntaxException;
import java.nio.file.Files;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;

/**
 * The stampede process that runs or follows one job for a driver. It hears from us on its standard
 * input and answers through a named pipe, so that local tasks can have the driver's stdout.
 */
final class EngineProcess {
  final Channel channel;
  private final File dir;
  private final Process process;

  EngineProcess(Credentials credentials) throws IOException, InterruptedException {
    // Private to the user. The engine removes it, since it may outlive the driver.
    dir = Files.createTempDirectory("stampede-driver-").toFile();
    File tokens = new File(dir, "credentials");
    File answers = new File(dir, "answers");
    try (DataOutputStream out = new DataOutputStream(new FileOutputStream(tokens))) {
      credentials.writeTokenStorageToStream(out);
    }
    if (new ProcessBuilder("mkfifo", answers.getPath()).start().waitFor() != 0) {
      throw new IOException("Cannot make the named pipe " + answers);
    }
    File beside = new File(bridge().getParentFile(), "stampede");
    String program = beside.canExecute() ? beside.getPath() : "stampede";
    String level = Client.LOG.isInfoEnabled() ? "INFO" : "WARN";
    // The shell opens the pipe, so our own open returns even if the program cannot be run.
    String script = "exec 3>\"$2/answers\"; exec \"$0\" --loglevel \"$1\" serve-driver \"$2\"";
    ProcessBuilder builder = new ProcessBuilder("sh", "-c", script, program, level, dir.getPath());
    String user = UserGroupInformation.getCurrentUser().getShortUserName();
    builder.environment().put("HADOOP_USER_NAME", user);
    builder.environment().put("HADOOP_TOKEN_FILE_LOCATION", tokens.getPath());
    process = builder.redirectOutput(Redirect.INHERIT).redirectError(Redirect.INHERIT).start();
    channel = new Channel(new FileInputStream(answers), process.getOutputStream());
  }

  /** The jar that this class comes from. */
  static File bridge() throws IOException {
    try {
      return new File(Host.class.getProtectionDomain().getCodeSource().getLocation().toURI());
    } catch (URISyntaxException error) {
      throw new IOException(error);
    }
  }

  /** Hangs up, which ends the process. */
  void close() {
    try {
      channel.close();
    } catch (IOException error) {
      process.destroy();
    }
    FileUtil.fullyDelete(dir);
  }
}
