package ilion.rig.internal;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.io.BufferedReader;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.InterruptedIOException;
import java.net.InetSocketAddress;
import java.net.URI;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;

/**
 * {@code ilion serve --ephemeral} as a child process, with its log copied to {@code System.err}.
 *
 * <p>A shutdown hook stops it, so that its ports are free when the JVM has exited. If the JVM is
 * killed, {@code --exit-with-parent} stops it.
 */
public final class ServerProcess implements Closeable {
  private static final String READY_PREFIX = "ilion ready ";
  private static final long STOP_TIMEOUT_MILLIS = 5_000;

  private final Process process;
  private final Thread shutdownHook = new Thread(this::stopProcess, "ilion shutdown");
  private final CountDownLatch startFinished = new CountDownLatch(1);
  private final StringBuffer startLog = new StringBuffer();
  private volatile Map<String, InetSocketAddress> addresses;

  /** The server was not ready within the timeout. */
  public static final class StartTimeoutException extends IOException {
    private static final long serialVersionUID = 1;

    private StartTimeoutException(String message) {
      super(message);
    }
  }

  private ServerProcess(Process process) {
    this.process = process;
  }

  /** Starts a server with more {@code flags}, and returns once it can serve. */
  public static ServerProcess start(List<String> flags, long timeoutMillis) throws IOException {
    List<String> command = new ArrayList<>();
    command.addAll(Arrays.asList(Binary.find(), "serve", "--ephemeral", "--exit-with-parent"));
    command.addAll(flags);
    ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true);
    ServerProcess server = new ServerProcess(builder.start());
    try {
      Runtime.getRuntime().addShutdownHook(server.shutdownHook);
      server.waitUntilReady(timeoutMillis);
      return server;
    } catch (IOException | RuntimeException failure) {
      server.close();
      throw failure;
    }
  }

  private void waitUntilReady(long timeoutMillis) throws IOException {
    Thread reader = new Thread(this::readOutput, "ilion log");
    reader.setDaemon(true);
    reader.start();
    try {
      if (!startFinished.await(timeoutMillis, MILLISECONDS)) {
        throw new StartTimeoutException(
            "ilion did not start within " + timeoutMillis + " ms:\n" + startLog);
      }
    } catch (InterruptedException interruption) {
      Thread.currentThread().interrupt();
      throw new InterruptedIOException("interrupted while ilion was starting");
    }
    if (addresses == null) {
      throw new IOException("ilion did not start:\n" + startLog);
    }
    System.err.print(startLog);
  }

  private void readOutput() {
    try (BufferedReader output =
        new BufferedReader(new InputStreamReader(process.getInputStream(), UTF_8))) {
      for (String line = output.readLine(); line != null; line = output.readLine()) {
        if (addresses != null) {
          System.err.println(line);
        } else if (line.startsWith(READY_PREFIX)) {
          addresses = parseAddresses(line.substring(READY_PREFIX.length()));
          startFinished.countDown();
        } else {
          startLog.append(line).append('\n');
        }
      }
    } catch (IOException expected) {
      // Stopping a process closes its streams.
    } finally {
      startFinished.countDown();
    }
  }

  private static Map<String, InetSocketAddress> parseAddresses(String listeners) {
    Map<String, InetSocketAddress> parsed = new LinkedHashMap<>();
    for (String listener : listeners.split(" ")) {
      String[] nameAndAddress = listener.split("=");
      URI address = URI.create("//" + nameAndAddress[1]);
      parsed.put(nameAndAddress[0], new InetSocketAddress(address.getHost(), address.getPort()));
    }
    return Collections.unmodifiableMap(parsed);
  }

  /** Returns each listener's address, by its name in the ready line. */
  public Map<String, InetSocketAddress> getAddresses() {
    return addresses;
  }

  private void stopProcess() {
    process.destroy();
    try {
      if (!process.waitFor(STOP_TIMEOUT_MILLIS, MILLISECONDS)) {
        process.destroyForcibly().waitFor();
      }
    } catch (InterruptedException interruption) {
      process.destroyForcibly();
      Thread.currentThread().interrupt();
    }
  }

  /** Stops the server, and waits until its ports are free. */
  @Override
  public void close() {
    stopProcess();
    try {
      Runtime.getRuntime().removeShutdownHook(shutdownHook);
    } catch (IllegalStateException expected) {
      // The JVM is shutting down already.
    }
  }
}
