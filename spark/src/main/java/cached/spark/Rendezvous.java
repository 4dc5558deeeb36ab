package cached.spark;

import java.net.URI;
import java.util.Comparator;
import java.util.List;
import org.apache.spark.sql.catalyst.expressions.XXH64;
import org.apache.spark.unsafe.types.UTF8String;

/**
 * Ranks daemons for a key, so that adding or removing one moves only that one's share of the keys.
 */
final class Rendezvous {
  private Rendezvous() {}

  /** Returns the key's owner first, then those that stand in for it, whatever the order given. */
  static List<URI> rank(List<URI> daemons, String key) {
    record Scored(URI daemon, long score) {}
    long seed = hash(key, 0);
    return daemons.stream()
        .map(daemon -> new Scored(daemon, hash(daemon.getAuthority(), seed)))
        .sorted(Comparator.comparingLong(Scored::score).thenComparing(Scored::daemon))
        .map(Scored::daemon)
        .toList();
  }

  private static long hash(String text, long seed) {
    return XXH64.hashUTF8String(UTF8String.fromString(text), seed);
  }
}
