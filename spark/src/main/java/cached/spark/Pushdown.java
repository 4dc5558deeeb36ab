package cached.spark;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import org.apache.spark.sql.connector.expressions.filter.Predicate;
import org.apache.spark.sql.connector.read.Scan;
import org.apache.spark.sql.connector.read.SupportsPushDownLimit;
import org.apache.spark.sql.connector.read.SupportsPushDownRequiredColumns;
import org.apache.spark.sql.connector.read.SupportsPushDownV2Filters;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

/** Gathers what one query asks of a table. Spark makes a new one for each use of the table. */
final class Pushdown
    implements SupportsPushDownV2Filters, SupportsPushDownRequiredColumns, SupportsPushDownLimit {
  // Every ticket carries the condition, and a request is at most 4 MiB.
  private static final int MAX_WHERE_CHARS = 256 << 10;

  private final CachedTable table;
  private final List<Predicate> pushed = new ArrayList<>();
  private final StringBuilder where = new StringBuilder();
  private StructType columns;
  private Integer limit;

  Pushdown(CachedTable table) {
    this.table = table;
    columns = table.rowType();
  }

  @Override
  public Predicate[] pushPredicates(Predicate[] predicates) {
    var writer = new Where(table.layout(), table.rowType());
    List<Predicate> left = new ArrayList<>();
    for (Predicate predicate : predicates) {
      Optional<String> condition =
          writer.write(predicate).filter(sql -> where.length() + sql.length() <= MAX_WHERE_CHARS);
      if (condition.isPresent()) {
        where.append(pushed.isEmpty() ? "" : " AND ").append(condition.get());
        pushed.add(predicate);
      } else {
        left.add(predicate);
      }
    }
    return left.toArray(Predicate[]::new);
  }

  @Override
  public Predicate[] pushedPredicates() {
    return pushed.toArray(Predicate[]::new);
  }

  /** Keeps structs whole: the daemon selects top-level columns. */
  @Override
  public void pruneColumns(StructType required) {
    columns =
        new StructType(
            Arrays.stream(required.fieldNames())
                .map(table.rowType()::apply)
                .toArray(StructField[]::new));
  }

  /** The limit applies to each split, so Spark still applies it to the whole. */
  @Override
  public boolean pushLimit(int rows) {
    limit = rows;
    return true;
  }

  @Override
  public Scan build() {
    return new CachedScan(
        new CachedScan.Query(table, columns, where.toString(), limit, table.optionsNow()));
  }
}
