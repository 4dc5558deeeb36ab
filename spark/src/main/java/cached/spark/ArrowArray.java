package cached.spark;

import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.vectorized.ColumnVector;
import org.apache.spark.sql.vectorized.ColumnarArray;
import org.apache.spark.sql.vectorized.ColumnarMap;
import org.apache.spark.unsafe.types.UTF8String;

/** An Arrow array that Spark reads in place. Subclasses override the getters of their types. */
abstract class ArrowArray extends ColumnVector {
  private final Nulls nulls;

  ArrowArray(DataType type, Nulls nulls) {
    super(type);
    this.nulls = nulls;
  }

  private UnsupportedOperationException wrongType() {
    return new UnsupportedOperationException("the column's type is " + type.catalogString());
  }

  @Override
  public final boolean isNullAt(int row) {
    return nulls.at(row);
  }

  @Override
  public final boolean hasNull() {
    return nulls.count() != 0;
  }

  @Override
  public final int numNulls() {
    return nulls.count();
  }

  @Override
  public final void close() {}

  @Override
  public boolean getBoolean(int row) {
    throw wrongType();
  }

  @Override
  public byte getByte(int row) {
    throw wrongType();
  }

  @Override
  public short getShort(int row) {
    throw wrongType();
  }

  @Override
  public int getInt(int row) {
    throw wrongType();
  }

  @Override
  public long getLong(int row) {
    throw wrongType();
  }

  @Override
  public float getFloat(int row) {
    throw wrongType();
  }

  @Override
  public double getDouble(int row) {
    throw wrongType();
  }

  @Override
  public Decimal getDecimal(int row, int precision, int scale) {
    throw wrongType();
  }

  @Override
  public UTF8String getUTF8String(int row) {
    throw wrongType();
  }

  @Override
  public byte[] getBinary(int row) {
    throw wrongType();
  }

  @Override
  public ColumnarArray getArray(int row) {
    throw wrongType();
  }

  @Override
  public ColumnarMap getMap(int row) {
    throw wrongType();
  }

  @Override
  public ColumnVector getChild(int member) {
    throw wrongType();
  }
}
