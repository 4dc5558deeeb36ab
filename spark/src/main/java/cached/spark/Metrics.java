package cached.spark;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import org.apache.spark.sql.connector.metric.CustomMetric;
import org.apache.spark.sql.connector.metric.CustomSumMetric;
import org.apache.spark.sql.connector.metric.CustomTaskMetric;

/**
 * A task's figures, for Spark's SQL tab. Spark finds each metric by its class, which must be
 * public.
 */
public final class Metrics {
  private static final String ELSEWHERE = "served_elsewhere";

  private final Map<String, Long> totals = new HashMap<>();

  Metrics() {}

  static CustomMetric[] all() {
    return new CustomMetric[] {
      new Hits(),
      new Misses(),
      new StoreBytes(),
      new SkippedRows(),
      new NulledRows(),
      new Elsewhere()
    };
  }

  /** Adds the figures that closed a split's scan. */
  void add(JsonNode figures, boolean atOwner) {
    for (CustomMetric metric : all()) {
      totals.merge(metric.name(), figures.path(metric.name()).asLong(), Long::sum);
    }
    totals.merge(ELSEWHERE, atOwner ? 0L : 1L, Long::sum);
  }

  CustomTaskMetric[] values() {
    record Value(String name, long value) implements CustomTaskMetric {}
    return Arrays.stream(all())
        .map(metric -> new Value(metric.name(), totals.getOrDefault(metric.name(), 0L)))
        .toArray(Value[]::new);
  }

  private abstract static class Sum extends CustomSumMetric {
    private final String name;
    private final String description;

    Sum(String name, String description) {
      this.name = name;
      this.description = description;
    }

    @Override
    public String name() {
      return name;
    }

    @Override
    public String description() {
      return description;
    }
  }

  public static final class Hits extends Sum {
    public Hits() {
      super("hits", "cache hits");
    }
  }

  public static final class Misses extends Sum {
    public Misses() {
      super("misses", "cache misses");
    }
  }

  public static final class StoreBytes extends Sum {
    public StoreBytes() {
      super("store_bytes", "bytes fetched from the store");
    }
  }

  public static final class SkippedRows extends Sum {
    public SkippedRows() {
      super("skipped_rows", "bad rows skipped");
    }
  }

  public static final class NulledRows extends Sum {
    public NulledRows() {
      super("nulled_rows", "bad rows nulled");
    }
  }

  public static final class Elsewhere extends Sum {
    public Elsewhere() {
      super(ELSEWHERE, "splits not served by their owner");
    }
  }
}
