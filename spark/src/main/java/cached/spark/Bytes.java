package cached.spark;

import java.nio.ByteBuffer;
import java.util.Objects;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.unsafe.types.UTF8String;

/** Strings and binaries: with offsets, with views, or of a fixed width and neither. */
final class Bytes extends ArrowArray {
  private static final int VIEW_BYTES = 16;
  private static final int MAX_INLINE = 12;

  private final int width;
  private final ByteBuffer index;
  private final ByteBuffer[] contents;

  Bytes(DataType type, Nulls nulls, Layout layout, ByteBuffer index, ByteBuffer... contents) {
    super(type, nulls);
    width = layout.width();
    this.index = index;
    this.contents = contents;
  }

  @Override
  public UTF8String getUTF8String(int row) {
    if (isNullAt(row)) {
      return null;
    }
    int at = row * width;
    if (index == null) {
      return slice(contents[0], at, width);
    }
    // A batch is under 2 GiB, so the low half of a 64-bit offset is all of it.
    int first = index.getInt(at);
    if (width != VIEW_BYTES) {
      return slice(contents[0], first, index.getInt(at + width) - first);
    }
    return first <= MAX_INLINE
        ? slice(index, at + 4, first)
        : slice(contents[index.getInt(at + 8)], index.getInt(at + 12), first);
  }

  private static UTF8String slice(ByteBuffer buffer, int offset, int length) {
    // Spark reads the bytes with no check of its own.
    Objects.checkFromIndexSize(offset, length, buffer.limit());
    return UTF8String.fromBytes(buffer.array(), buffer.arrayOffset() + offset, length);
  }

  @Override
  public byte[] getBinary(int row) {
    return isNullAt(row) ? null : getUTF8String(row).copy().getBytes();
  }
}
