package cached.spark;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.time.LocalTime;
import java.time.format.DateTimeFormatter;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.unsafe.types.UTF8String;

/** Values of a fixed width: booleans, numbers, dates and times. */
final class Scalars extends ArrowArray {
  private static final long MILLIS_PER_DAY = 86_400_000;
  private static final long[] POWERS_OF_THOUSAND = {1, 1_000, 1_000_000, 1_000_000_000};

  private final Layout.Kind kind;
  private final int width;
  private final int scale;
  private final ByteBuffer values;

  Scalars(DataType type, Nulls nulls, Layout layout, ByteBuffer values) {
    super(type, nulls);
    kind = layout.kind();
    width = layout.width();
    scale = layout.scale();
    this.values = values;
  }

  private long integer(int row) {
    long value =
        switch (width) {
          case 1 -> values.get(row);
          case 2 -> values.getShort(2 * row);
          case 4 -> values.getInt(4 * row);
          default -> values.getLong(width * row);
        };
    return kind == Layout.Kind.UNSIGNED ? value & -1L >>> 64 - 8 * width : value;
  }

  @Override
  public boolean getBoolean(int row) {
    return Nulls.bit(values, row);
  }

  @Override
  public byte getByte(int row) {
    return values.get(row);
  }

  @Override
  public short getShort(int row) {
    return (short) integer(row);
  }

  @Override
  public int getInt(int row) {
    return (int) (width == 8 ? Math.floorDiv(integer(row), MILLIS_PER_DAY) : integer(row));
  }

  @Override
  public long getLong(int row) {
    long value = integer(row);
    if (kind != Layout.Kind.CLOCK && kind != Layout.Kind.INSTANT) {
      return value;
    }
    if (scale == 6 || isNullAt(row)) {
      return value;
    }
    return scale == 9
        ? Math.floorDiv(value, 1000)
        : Math.multiplyExact(value, POWERS_OF_THOUSAND[2 - scale / 3]);
  }

  @Override
  public float getFloat(int row) {
    return width == 4 ? values.getFloat(4 * row) : fromHalf(values.getShort(2 * row));
  }

  private static float fromHalf(short bits) {
    int exponent = bits >> 10 & 0x1f;
    int fraction = bits & 0x3ff;
    float magnitude =
        switch (exponent) {
          case 0 -> Math.scalb((float) fraction, -24);
          case 0x1f -> fraction == 0 ? Float.POSITIVE_INFINITY : Float.NaN;
          default -> Math.scalb((float) (0x400 | fraction), exponent - 25);
        };
    return bits < 0 ? -magnitude : magnitude;
  }

  @Override
  public double getDouble(int row) {
    return values.getDouble(8 * row);
  }

  @Override
  public Decimal getDecimal(int row, int precision, int digits) {
    if (isNullAt(row)) {
      return null;
    }
    return precision <= Decimal.MAX_LONG_DIGITS()
        ? Decimal.createUnsafe(integer(row), precision, digits)
        : Decimal.apply(wide(row), precision, digits);
  }

  private BigDecimal wide(int row) {
    var bigEndian = new byte[width];
    for (int i = 0; i < width; i++) {
      bigEndian[i] = values.get((row + 1) * width - 1 - i);
    }
    return new BigDecimal(
        kind == Layout.Kind.UNSIGNED ? new BigInteger(1, bigEndian) : new BigInteger(bigEndian),
        scale);
  }

  /** Spells what Spark has no type for: a time of day, or a decimal of over 38 digits. */
  @Override
  public UTF8String getUTF8String(int row) {
    if (isNullAt(row)) {
      return null;
    }
    if (kind == Layout.Kind.DECIMAL) {
      return UTF8String.fromString(wide(row).toPlainString());
    }
    long nanos = integer(row) * POWERS_OF_THOUSAND[3 - scale / 3];
    return UTF8String.fromString(
        nanos == MILLIS_PER_DAY * 1_000_000
            ? "24:00:00"
            : DateTimeFormatter.ISO_LOCAL_TIME.format(LocalTime.ofNanoOfDay(nanos)));
  }
}
