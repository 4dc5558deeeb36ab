package cached.spark;

import java.util.Map;
import org.apache.spark.sql.connector.catalog.SessionConfigSupport;
import org.apache.spark.sql.connector.catalog.Table;
import org.apache.spark.sql.connector.expressions.Transform;
import org.apache.spark.sql.sources.DataSourceRegister;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;

/** The data source behind {@code spark.read.format("cached")}. docs/spark.md describes it. */
public final class CachedSource implements SessionConfigSupport, DataSourceRegister {
  // Spark asks for the schema and then for the table, without saying whose schema it passes back.
  private CachedTable inferred;
  private CaseInsensitiveStringMap inferredFor;

  @Override
  public String shortName() {
    return "cached";
  }

  @Override
  public String keyPrefix() {
    return shortName();
  }

  @Override
  public boolean supportsExternalMetadata() {
    return true;
  }

  @Override
  public synchronized StructType inferSchema(CaseInsensitiveStringMap options) {
    inferred = CachedTable.open(Settings.of(options), null);
    inferredFor = options;
    return inferred.rowType();
  }

  @Override
  public synchronized Table getTable(
      StructType schema, Transform[] partitioning, Map<String, String> properties) {
    var options = new CaseInsensitiveStringMap(properties);
    if (options.equals(inferredFor) && inferred.rowType().equals(schema)) {
      return inferred;
    }
    return CachedTable.open(Settings.of(options), schema);
  }
}
