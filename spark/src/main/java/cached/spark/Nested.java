package cached.spark;

import java.nio.ByteBuffer;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.vectorized.ColumnVector;
import org.apache.spark.sql.vectorized.ColumnarArray;
import org.apache.spark.sql.vectorized.ColumnarMap;

/** Lists, maps and structs. A list of a fixed length has no offsets. */
final class Nested extends ArrowArray {
  private final int width;
  private final ByteBuffer offsets;
  private final ColumnVector[] children;

  Nested(DataType type, Nulls nulls, Layout layout, ByteBuffer offsets, ColumnVector... children) {
    super(type, nulls);
    width = layout.width();
    this.offsets = offsets;
    this.children = children;
  }

  private int start(int row) {
    return offsets == null ? row * width : offsets.getInt(row * width);
  }

  @Override
  public ColumnarArray getArray(int row) {
    return isNullAt(row)
        ? null
        : new ColumnarArray(children[0], start(row), start(row + 1) - start(row));
  }

  @Override
  public ColumnarMap getMap(int row) {
    ColumnVector entries = children[0];
    return isNullAt(row)
        ? null
        : new ColumnarMap(
            entries.getChild(0), entries.getChild(1), start(row), start(row + 1) - start(row));
  }

  @Override
  public ColumnVector getChild(int member) {
    return children[member];
  }
}
