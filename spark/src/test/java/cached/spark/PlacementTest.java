package cached.spark;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.net.URI;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class PlacementTest {
  private static final int SPLITS = 20_000;
  private static final long MIB = 1 << 20;

  private static List<URI> daemons(int count) {
    return IntStream.range(0, count)
        .mapToObj(i -> URI.create("http://node" + i + ":7420"))
        .toList();
  }

  private static String key(int i) {
    return String.format("%016x", i);
  }

  @Test
  void addingOneDaemonToAHundredMovesOnePercent() {
    List<URI> before = daemons(100);
    List<URI> after = daemons(101);
    Map<URI, Integer> shares = new HashMap<>();
    int moved = 0;
    for (int i = 0; i < SPLITS; i++) {
      URI was = Rendezvous.rank(before, key(i)).get(0);
      List<URI> ranked = Rendezvous.rank(after, key(i));
      shares.merge(was, 1, Integer::sum);
      if (!ranked.get(0).equals(was)) {
        moved++;
        assertEquals(List.of(after.get(100), was), ranked.subList(0, 2));
      }
    }
    System.out.printf("a 101st daemon moved %d of %d splits%n", moved, SPLITS);
    assertEquals(1.0 / 101, (double) moved / SPLITS, 0.002);
    assertEquals(100, shares.size());
    shares.values().forEach(share -> assertEquals(SPLITS / 100.0, share, 60));
  }

  @Test
  void aLostDaemonsSplitsSpreadOverTheOthersWhateverTheListsOrder() {
    List<URI> daemons = daemons(10);
    List<URI> reversed = new ArrayList<>(daemons);
    Collections.reverse(reversed);
    Set<URI> heirs = new HashSet<>();
    for (int i = 0; i < 2000; i++) {
      List<URI> ranked = Rendezvous.rank(daemons, key(i));
      assertEquals(ranked, Rendezvous.rank(reversed, key(i)));
      if (ranked.get(0).equals(daemons.get(0))) {
        heirs.add(ranked.get(1));
      }
    }
    assertEquals(9, heirs.size());
  }

  @Test
  void tasksHoldEachSplitOnceAndPreferItsOwner() {
    List<URI> daemons = daemons(3);
    List<Partition.Split> splits =
        IntStream.range(0, 500)
            .mapToObj(i -> new Partition.Split("ticket", key(i), 1, i % 10 == 0 ? 64 * MIB : i))
            .toList();
    for (int cores : new int[] {1, 100, 10_000}) {
      List<Partition> tasks = Partition.pack(splits, daemons, cores, 128 * MIB, 4 * MIB);
      List<Partition.Split> packed = new ArrayList<>();
      for (Partition task : tasks) {
        packed.addAll(task.splits());
        assertTrue(
            task.splits().stream().mapToLong(Partition.Split::bytes).sum() < 3 * 64 * MIB + MIB);
        for (Partition.Split split : task.splits()) {
          assertEquals(
              Rendezvous.rank(daemons, split.affinity()).get(0).getHost(),
              task.preferredLocations()[0]);
        }
      }
      assertEquals(splits.size(), packed.size());
      assertEquals(Set.copyOf(splits), Set.copyOf(packed));
      assertTrue(
          cores == 1 ? tasks.size() < 50 : tasks.size() >= 80,
          tasks.size() + " tasks for " + cores + " cores");
    }
    assertEquals(List.of(), Partition.pack(List.of(), daemons, 2, MIB, 0));
  }
}
