package cached.spark;

import java.net.URI;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One request's way through the daemons: its owner first, then the next in rank. */
final class Failover {
  private static final Logger LOG = LoggerFactory.getLogger(Failover.class);

  private static final int ROUNDS = 3;
  private static final long PAUSE_MILLIS = 500;
  // A lost machine costs a connection timeout. Later requests should not each pay it.
  private static final long SHUN_NANOS = TimeUnit.SECONDS.toNanos(15);
  private static final Map<URI, Long> LOST_AT = new ConcurrentHashMap<>();

  private final URI owner;
  private final List<URI> order;
  private int failures;

  Failover(List<URI> daemons, String key) {
    List<URI> ranked = Rendezvous.rank(daemons, key);
    Map<Boolean, List<URI>> lost =
        ranked.stream().collect(Collectors.partitioningBy(Failover::wasJustLost));
    owner = ranked.get(0);
    order = new ArrayList<>(lost.get(false));
    order.addAll(lost.get(true));
  }

  private static boolean wasJustLost(URI daemon) {
    Long at = LOST_AT.get(daemon);
    return at != null && System.nanoTime() - at < SHUN_NANOS;
  }

  URI daemon() {
    return order.get(failures % order.size());
  }

  boolean isAtOwner() {
    return daemon().equals(owner);
  }

  /** Moves to the next daemon, or throws if that cannot help. */
  void moveOn(Exception cause) {
    DaemonException failure;
    if (cause instanceof DaemonException answer) {
      failure = answer;
    } else {
      LOST_AT.put(daemon(), System.nanoTime());
      failure =
          new DaemonException(
              DaemonException.UNREACHABLE,
              "no daemon could serve; at " + daemon() + ": " + cause,
              cause);
    }
    if (!failure.mayPass() || failures + 1 == ROUNDS * order.size()) {
      throw failure;
    }
    LOG.warn("Trying the next daemon, since {} failed: {}", daemon(), cause.toString());
    failures++;
    try {
      Thread.sleep(failures % order.size() == 0 ? PAUSE_MILLIS * failures / order.size() : 0);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw failure;
    }
  }
}
