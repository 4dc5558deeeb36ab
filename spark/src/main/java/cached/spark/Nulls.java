package cached.spark;

import java.nio.ByteBuffer;

/** Which rows of an array are null. Without any, the bitmap is not read. */
record Nulls(int count, ByteBuffer validity) {
  boolean at(int row) {
    return count != 0 && !bit(validity, row);
  }

  static boolean bit(ByteBuffer bitmap, int row) {
    return (bitmap.get(row >>> 3) >> (row & 7) & 1) != 0;
  }
}
