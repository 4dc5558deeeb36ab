package cached.spark;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Map;
import org.apache.arrow.flatbuf.Buffer;
import org.apache.arrow.flatbuf.RecordBatch;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.MapType;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ColumnVector;

/** An Arrow record batch as it arrived. Its vectors read {@code bytes} in place. */
record BatchBody(RecordBatch header, byte[] bytes) {

  Loader loader(Map<Long, BatchBody> dictionaries) {
    return new Loader(this, dictionaries);
  }

  /** Takes the batch's arrays in the order in which Arrow lists them: each before its children. */
  static final class Loader {
    private final BatchBody body;
    private final Map<Long, BatchBody> dictionaries;
    private int nodes;
    private int buffers;
    private int views;

    private Loader(BatchBody body, Map<Long, BatchBody> dictionaries) {
      this.body = body;
      this.dictionaries = dictionaries;
    }

    ColumnVector next(Layout layout, DataType type) {
      int rows = (int) body.header.nodes(nodes).length();
      if (layout.kind() == Layout.Kind.DICTIONARY) {
        ColumnVector indices = next(layout.child(0), DataTypes.LongType);
        ColumnVector values =
            dictionaries.get(layout.dictionaryId()).loader(dictionaries).next(layout.plain(), type);
        return new Remapped(
            values,
            rows,
            row -> indices.isNullAt(row) ? Remapped.NULL : (int) indices.getLong(row));
      }
      int nulls = (int) body.header.nodes(nodes++).nullCount();
      if (layout.kind() == Layout.Kind.NULL) {
        return new Remapped(
            new Nested(type, new Nulls(0, null), layout, null), rows, row -> Remapped.NULL);
      }
      var validity = new Nulls(nulls, buffer());
      return switch (layout.kind()) {
        case STRING, BINARY -> new Bytes(type, validity, layout, buffer(), buffer());
        case FIXED_BINARY -> new Bytes(type, validity, layout, null, buffer());
        case STRING_VIEW, BINARY_VIEW -> {
          ByteBuffer headers = buffer();
          var contents = new ByteBuffer[(int) body.header.variadicBufferCounts(views++)];
          for (int i = 0; i < contents.length; i++) {
            contents[i] = buffer();
          }
          yield new Bytes(type, validity, layout, headers, contents);
        }
        case LIST ->
            new Nested(
                type,
                validity,
                layout,
                buffer(),
                next(layout.child(0), ((ArrayType) type).elementType()));
        case FIXED_LIST ->
            new Nested(
                type,
                validity,
                layout,
                null,
                next(layout.child(0), ((ArrayType) type).elementType()));
        case MAP -> {
          var map = (MapType) type;
          StructType entry =
              new StructType().add("key", map.keyType()).add("value", map.valueType());
          yield new Nested(type, validity, layout, buffer(), next(layout.child(0), entry));
        }
        case STRUCT -> {
          var members = new ColumnVector[layout.children().size()];
          for (int i = 0; i < members.length; i++) {
            members[i] = next(layout.child(i), ((StructType) type).apply(i).dataType());
          }
          yield new Nested(type, validity, layout, null, members);
        }
        case INTERVAL -> interval(layout, rows, validity, buffer());
        default -> new Scalars(type, validity, layout, buffer());
      };
    }

    /** Sees each 16 bytes as four ints, and as two longs. */
    private static ColumnVector interval(
        Layout layout, int rows, Nulls validity, ByteBuffer values) {
      var none = new Nulls(0, null);
      var ints =
          new Scalars(DataTypes.IntegerType, none, Layout.leaf(Layout.Kind.SIGNED, 4), values);
      var longs = new Scalars(DataTypes.LongType, none, Layout.leaf(Layout.Kind.SIGNED, 8), values);
      return new Nested(
          SparkTypes.INTERVAL,
          validity,
          layout,
          null,
          new Remapped(ints, rows, row -> 4 * row),
          new Remapped(ints, rows, row -> 4 * row + 1),
          new Remapped(longs, rows, row -> 2 * row + 1));
    }

    private ByteBuffer buffer() {
      Buffer place = body.header.buffers(buffers++);
      return ByteBuffer.wrap(body.bytes, (int) place.offset(), (int) place.length())
          .slice()
          .order(ByteOrder.LITTLE_ENDIAN);
    }
  }
}
