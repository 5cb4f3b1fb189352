import java.io.DataInputStream;
import java.io.EOFException;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.PrintStream;
import java.lang.reflect.InvocationTargetException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.charset.StandardCharsets;
import java.security.Permission;
import java.util.List;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.TimeUnit;

import com.sun.jna.Function;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.mapreduce.util.ConfigUtil;

/**
 * Runs main classes one after another, each as if in a JVM of its own.
 *
 * <p>A request on standard input is a count, then that many length-prefixed strings: the working
 * directory, a class path entry, the main class and its arguments. The command's streams are the
 * files stdin, stdout and stderr in java.io.tmpdir. The answer is one byte, its exit code.
 */
public final class CommandServer {
  private static final File SCRATCH = new File(System.getProperty("java.io.tmpdir"));
  /** A thread that outlives its command must not end a later one, or print in its name. */
  private static final ThreadLocal<Command> COMMAND = new InheritableThreadLocal<>();

  private record Command(BlockingQueue<Integer> exitCode, PrintStream out, PrintStream err) {
    /** The first exit counts, and what the command prints while it unwinds is lost. */
    void exit(int status) {
      exitCode.offer(status);
      out.close();
      err.close();
    }
  }

  /** A command's output file, which ignores the threads of other commands. */
  private static final class OwnFile extends FileOutputStream {
    private final BlockingQueue<Integer> owner;

    OwnFile(String name, BlockingQueue<Integer> owner) throws IOException {
      super(new File(SCRATCH, name));
      this.owner = owner;
    }

    @Override
    public void write(int oneByte) throws IOException {
      write(new byte[] {(byte) oneByte}, 0, 1);
    }

    @Override
    public void write(byte[] bytes, int offset, int length) throws IOException {
      Command caller = COMMAND.get();
      if (caller != null && caller.exitCode() == owner) {
        super.write(bytes, offset, length);
      }
    }
  }

  private CommandServer() {}

  public static void main(String[] args) throws Exception {
    DataInputStream requests = new DataInputStream(System.in);
    PrintStream answers = System.out;
    // Last among the default resources, so that it wins.
    ConfigUtil.loadResources();
    Configuration.addDefaultResource("harness-site.xml");
    trapExit();
    try {
      while (true) {
        answers.write(serve(read(requests)));
        answers.flush();
      }
    } catch (EOFException testsHaveEnded) {
      FileUtil.fullyDelete(SCRATCH);
      Runtime.getRuntime().halt(0);
    }
  }

  private static List<String> read(DataInputStream in) throws IOException {
    String[] words = new String[in.readInt()];
    for (int i = 0; i < words.length; i++) {
      words[i] = new String(in.readNBytes(in.readInt()), StandardCharsets.UTF_8);
    }
    return List.of(words);
  }

  private static int serve(List<String> request) throws IOException, InterruptedException {
    changeDirectory(request.get(0));
    URL[] classPath = {new File(request.get(1)).toURI().toURL()};
    BlockingQueue<Integer> exitCode = new ArrayBlockingQueue<>(1);
    try (URLClassLoader loader = new URLClassLoader(classPath);
        InputStream in = new FileInputStream(new File(SCRATCH, "stdin"));
        PrintStream out = new PrintStream(new OwnFile("stdout", exitCode));
        PrintStream err = new PrintStream(new OwnFile("stderr", exitCode))) {
      System.setIn(in);
      System.setOut(out);
      System.setErr(err);
      COMMAND.set(new Command(exitCode, out, err));
      Thread command = new Thread(() -> run(request.get(2), request.subList(3, request.size())));
      command.setContextClassLoader(loader);
      command.start();
      TimeUnit.MINUTES.timedJoin(command, 10);
      if (command.isAlive()) {
        err.println("the command hung");
        Runtime.getRuntime().halt(1);
      }
      // A local job reports its end before it removes its links from the working directory.
      for (Thread thread : Thread.getAllStackTraces().keySet()) {
        if (thread.getClass().getName().endsWith("LocalJobRunner$Job")) {
          TimeUnit.SECONDS.timedJoin(thread, 10);
        }
      }
      return exitCode.remove();
    } finally {
      // A cached file system remembers its configuration and working directory.
      FileSystem.closeAll();
      FileSystem.clearStatistics();
    }
  }

  private static void run(String mainClass, List<String> args) {
    try {
      Class.forName(mainClass, true, Thread.currentThread().getContextClassLoader())
          .getMethod("main", String[].class)
          .invoke(null, (Object) args.toArray(new String[0]));
      COMMAND.get().exit(0);
    } catch (ReflectiveOperationException e) {
      (e instanceof InvocationTargetException ? e.getCause() : e).printStackTrace();
      COMMAND.get().exit(1);
    }
  }

  @SuppressWarnings("removal")
  private static void trapExit() {
    Thread server = Thread.currentThread();
    System.setSecurityManager(new SecurityManager() {
      @Override
      public void checkPermission(Permission permission) {}

      @Override
      public void checkPermission(Permission permission, Object context) {}

      @Override
      public void checkExit(int status) {
        if (Thread.currentThread() != server) {
          COMMAND.get().exit(status);
          throw new SecurityException("System.exit(" + status + ")");
        }
      }
    });
  }

  /**
   * The JDK keeps the user.dir that it started with, which is /proc/self/cwd and so follows chdir.
   * Hadoop reads the property afresh.
   */
  private static void changeDirectory(String directory) throws IOException {
    if (Function.getFunction("c", "chdir").invokeInt(new Object[] {directory}) != 0) {
      throw new IOException("cannot enter " + directory);
    }
    System.setProperty("user.dir", directory);
  }
}
