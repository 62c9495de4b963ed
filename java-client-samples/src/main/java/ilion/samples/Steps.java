package ilion.samples;

import java.util.concurrent.Callable;

/** Prints the time and the answer of each step of a sample. */
final class Steps {
  private Steps() {}

  static void step(String title, Callable<String> action) throws Exception {
    long start = System.nanoTime();
    String answer = action.call();
    System.out.printf("%-9s %5d ms  %s%n", title, (System.nanoTime() - start) / 1_000_000, answer);
  }
}
