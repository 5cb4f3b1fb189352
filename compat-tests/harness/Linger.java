import java.util.concurrent.CountDownLatch;

/** {@code leave} leaves a thread behind, and {@code wake} has it print during a later command. */
public final class Linger {
  private Linger() {}

  public static void main(String[] args) throws InterruptedException {
    if (args[0].equals("leave")) {
      CountDownLatch woken = new CountDownLatch(1);
      Thread thread = new Thread(() -> {
        try {
          woken.await();
        } catch (InterruptedException expected) {
          System.out.println("late");
          System.err.println("late");
        }
      });
      thread.setName("lingerer");
      thread.start();
      return;
    }
    for (Thread thread : Thread.getAllStackTraces().keySet()) {
      if (thread.getName().equals("lingerer")) {
        thread.interrupt();
        thread.join();
        System.out.println("woke it");
      }
    }
  }
}
