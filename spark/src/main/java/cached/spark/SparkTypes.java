package cached.spark;

import java.util.Arrays;
import java.util.stream.Collectors;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.sql.types.MapType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

/** Spark's types for the daemon's, and the reverse. */
final class SparkTypes {
  static final StructType INTERVAL =
      new StructType()
          .add("months", DataTypes.IntegerType)
          .add("days", DataTypes.IntegerType)
          .add("nanoseconds", DataTypes.LongType);

  private SparkTypes() {}

  /**
   * Returns a column's type. A clock time is an instant where {@code hint}, which may be null, has
   * one.
   */
  static DataType of(Layout column, DataType hint) {
    return switch (column.kind()) {
      case NULL -> DataTypes.NullType;
      case BOOLEAN -> DataTypes.BooleanType;
      case SIGNED -> integer(column.width());
      case UNSIGNED -> integer(2 * column.width());
      case FLOAT -> column.width() == 8 ? DataTypes.DoubleType : DataTypes.FloatType;
      case DECIMAL ->
          column.precision() > DecimalType.MAX_PRECISION()
              ? DataTypes.StringType
              : DataTypes.createDecimalType(column.precision(), column.scale());
      case DATE -> DataTypes.DateType;
      case INSTANT -> DataTypes.TimestampType;
      case CLOCK ->
          DataTypes.TimestampType.equals(hint)
              ? DataTypes.TimestampType
              : DataTypes.TimestampNTZType;
      case INTERVAL -> INTERVAL;
      case TIME, STRING, STRING_VIEW -> DataTypes.StringType;
      case BINARY, BINARY_VIEW, FIXED_BINARY -> DataTypes.BinaryType;
      case LIST, FIXED_LIST ->
          DataTypes.createArrayType(
              of(column.child(0), hint instanceof ArrayType list ? list.elementType() : null));
      case MAP ->
          DataTypes.createMapType(
              of(column.child(0).child(0), hint instanceof MapType map ? map.keyType() : null),
              of(column.child(0).child(1), hint instanceof MapType map ? map.valueType() : null));
      case STRUCT ->
          new StructType(
              column.children().stream()
                  .map(
                      member ->
                          DataTypes.createStructField(
                              member.name(), of(member, memberOf(hint, member.name())), true))
                  .toArray(StructField[]::new));
      case DICTIONARY -> of(column.plain(), hint);
    };
  }

  private static DataType memberOf(DataType type, String name) {
    return type instanceof StructType struct && struct.getFieldIndex(name).isDefined()
        ? struct.apply(name).dataType()
        : null;
  }

  private static DataType integer(int bytes) {
    return switch (bytes) {
      case 1 -> DataTypes.ByteType;
      case 2 -> DataTypes.ShortType;
      case 4 -> DataTypes.IntegerType;
      case 8 -> DataTypes.LongType;
      default -> DataTypes.createDecimalType(20, 0);
    };
  }

  /** Fails unless the daemon's columns are those that Spark expects. */
  static void require(Layout columns, StructType expected) {
    DataType found = of(columns, expected);
    if (!found.equals(expected)) {
      throw new DaemonException(
          "changed",
          "the table's columns are now "
              + found.catalogString()
              + ", not "
              + expected.catalogString()
              + ": load it again",
          null);
    }
  }

  /** Returns the daemon's {@code schema} option for a schema given to Spark. */
  static String declare(StructType struct) {
    return Arrays.stream(struct.fields())
        .map(field -> Where.quoteName(field.name()) + " " + declareType(field.dataType()))
        .collect(Collectors.joining(", "));
  }

  private static String declareType(DataType type) {
    if (type instanceof StructType struct) {
      return "struct<" + declare(struct) + ">";
    } else if (type instanceof ArrayType list) {
      return "array<" + declareType(list.elementType()) + ">";
    } else if (type instanceof MapType map) {
      return "map<" + declareType(map.keyType()) + ", " + declareType(map.valueType()) + ">";
    }
    return type.equals(DataTypes.TimestampType) ? "timestamptz" : type.catalogString();
  }
}
