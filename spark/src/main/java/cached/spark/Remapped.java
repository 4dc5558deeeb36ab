package cached.spark;

import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.vectorized.ColumnVector;
import org.apache.spark.sql.vectorized.ColumnarArray;
import org.apache.spark.sql.vectorized.ColumnarMap;
import org.apache.spark.unsafe.types.UTF8String;

/** Some rows of another vector: a dictionary's values, or the rest of a batch. */
final class Remapped extends ColumnVector {
  /** The place of a row that is null. */
  static final int NULL = -1;

  private final ColumnVector values;
  private final int rows;
  private final IntUnaryOperator place;

  Remapped(ColumnVector values, int rows, IntUnaryOperator place) {
    super(values.dataType());
    this.values = values;
    this.rows = rows;
    this.place = place;
  }

  @Override
  public boolean isNullAt(int row) {
    int at = place.applyAsInt(row);
    return at == NULL || values.isNullAt(at);
  }

  @Override
  public boolean hasNull() {
    return IntStream.range(0, rows).anyMatch(this::isNullAt);
  }

  @Override
  public int numNulls() {
    return (int) IntStream.range(0, rows).filter(this::isNullAt).count();
  }

  @Override
  public void close() {}

  @Override
  public boolean getBoolean(int row) {
    return values.getBoolean(place.applyAsInt(row));
  }

  @Override
  public byte getByte(int row) {
    return values.getByte(place.applyAsInt(row));
  }

  @Override
  public short getShort(int row) {
    return values.getShort(place.applyAsInt(row));
  }

  @Override
  public int getInt(int row) {
    return values.getInt(place.applyAsInt(row));
  }

  @Override
  public long getLong(int row) {
    return values.getLong(place.applyAsInt(row));
  }

  @Override
  public float getFloat(int row) {
    return values.getFloat(place.applyAsInt(row));
  }

  @Override
  public double getDouble(int row) {
    return values.getDouble(place.applyAsInt(row));
  }

  @Override
  public Decimal getDecimal(int row, int precision, int scale) {
    return isNullAt(row) ? null : values.getDecimal(place.applyAsInt(row), precision, scale);
  }

  @Override
  public UTF8String getUTF8String(int row) {
    return isNullAt(row) ? null : values.getUTF8String(place.applyAsInt(row));
  }

  @Override
  public byte[] getBinary(int row) {
    return isNullAt(row) ? null : values.getBinary(place.applyAsInt(row));
  }

  @Override
  public ColumnarArray getArray(int row) {
    return isNullAt(row) ? null : values.getArray(place.applyAsInt(row));
  }

  @Override
  public ColumnarMap getMap(int row) {
    return isNullAt(row) ? null : values.getMap(place.applyAsInt(row));
  }

  @Override
  public ColumnVector getChild(int member) {
    return new Remapped(values.getChild(member), rows, place);
  }
}
