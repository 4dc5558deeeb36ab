package cached.spark;

import java.io.Serializable;
import java.net.URI;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.spark.sql.connector.read.InputPartition;

/** One task's splits. They have one owner, on whose host the task would best run. */
record Partition(String host, List<Split> splits) implements InputPartition {

  record Split(String ticket, String affinity, long rows, long bytes) implements Serializable {}

  @Override
  public String[] preferredLocations() {
    return new String[] {host};
  }

  /**
   * Sizes tasks as Spark does for files. Only a split decides its owner, so the size of the cluster
   * or of a query moves no data.
   */
  static List<Partition> pack(
      List<Split> splits, List<URI> daemons, int cores, long maxBytes, long openCost) {
    Map<URI, List<Split>> owned = new LinkedHashMap<>();
    for (Split split : splits) {
      owned
          .computeIfAbsent(
              Rendezvous.rank(daemons, split.affinity).get(0), owner -> new ArrayList<>())
          .add(split);
    }
    double target = Math.min(maxBytes, cost(splits, openCost) / cores);
    List<Partition> partitions = new ArrayList<>();
    owned.forEach(
        (owner, own) -> {
          String host = owner.getAuthority().replaceFirst(":\\d+$", "");
          double total = cost(own, openCost);
          double share = total / Math.ceil(total / target);
          double before = 0;
          long current = -1;
          for (Split split : own) {
            double size = cost(List.of(split), openCost);
            long task = (long) ((before + size / 2) / share);
            if (task != current) {
              partitions.add(new Partition(host, new ArrayList<>()));
              current = task;
            }
            partitions.get(partitions.size() - 1).splits.add(split);
            before += size;
          }
        });
    return partitions;
  }

  private static double cost(List<Split> splits, long openCost) {
    return splits.stream().mapToDouble(split -> Math.max(1, split.bytes + openCost)).sum();
  }
}
