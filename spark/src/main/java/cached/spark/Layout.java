package cached.spark;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Base64;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.arrow.flatbuf.Date;
import org.apache.arrow.flatbuf.Decimal;
import org.apache.arrow.flatbuf.Field;
import org.apache.arrow.flatbuf.FixedSizeBinary;
import org.apache.arrow.flatbuf.FixedSizeList;
import org.apache.arrow.flatbuf.FloatingPoint;
import org.apache.arrow.flatbuf.Int;
import org.apache.arrow.flatbuf.Interval;
import org.apache.arrow.flatbuf.IntervalUnit;
import org.apache.arrow.flatbuf.Message;
import org.apache.arrow.flatbuf.Schema;
import org.apache.arrow.flatbuf.Time;
import org.apache.arrow.flatbuf.Timestamp;
import org.apache.arrow.flatbuf.Type;

/**
 * A column as it lies in the daemon's stream. Arrow's own Java classes refuse 64-bit decimals.
 *
 * <p>{@code width} is the bytes of a value or an offset, or a fixed list's length. {@code scale} is
 * the digits after the point, of a decimal or of a second.
 */
record Layout(
    String name,
    Kind kind,
    int width,
    int precision,
    int scale,
    List<Layout> children,
    long dictionaryId) {

  enum Kind {
    NULL,
    BOOLEAN,
    SIGNED,
    UNSIGNED,
    FLOAT,
    DECIMAL,
    DATE,
    TIME,
    CLOCK,
    INSTANT,
    INTERVAL,
    STRING,
    BINARY,
    STRING_VIEW,
    BINARY_VIEW,
    FIXED_BINARY,
    LIST,
    FIXED_LIST,
    MAP,
    STRUCT,
    /** Its children are the indices and the values. */
    DICTIONARY
  }

  /** Reads a plan's {@code arrow_schema}: a marker, a length, then the message. */
  static Layout ofPlan(String base64) {
    ByteBuffer stream =
        ByteBuffer.wrap(Base64.getDecoder().decode(base64)).order(ByteOrder.LITTLE_ENDIAN);
    return of(Message.getRootAsMessage(stream.position(8)));
  }

  /** Returns a schema's columns as one struct. */
  static Layout of(Message message) {
    var schema = (Schema) message.header(new Schema());
    return new Layout(
        "",
        Kind.STRUCT,
        0,
        0,
        0,
        IntStream.range(0, schema.fieldsLength()).mapToObj(i -> of(schema.fields(i))).toList(),
        0);
  }

  private static Layout of(Field field) {
    Layout values = valuesOf(field);
    if (field.dictionary() == null) {
      return values;
    }
    Layout indices = integer(field.dictionary().indexType());
    return new Layout(
        values.name, Kind.DICTIONARY, 0, 0, 0, List.of(indices, values), field.dictionary().id());
  }

  private static Layout valuesOf(Field field) {
    Layout type = typeOf(field);
    List<Layout> children =
        IntStream.range(0, field.childrenLength()).mapToObj(i -> of(field.children(i))).toList();
    return new Layout(
        field.name() == null ? "" : field.name(),
        type.kind,
        type.width,
        type.precision,
        type.scale,
        children,
        0);
  }

  private static Layout typeOf(Field field) {
    return switch (field.typeType()) {
      case Type.Null -> leaf(Kind.NULL, 0);
      case Type.Bool -> leaf(Kind.BOOLEAN, 0);
      case Type.Int -> integer((Int) field.type(new Int()));
      // Spark's own reader also sees only the integer that Parquet stores.
      case Type.Duration -> leaf(Kind.SIGNED, 8);
      case Type.FloatingPoint ->
          leaf(Kind.FLOAT, 2 << ((FloatingPoint) field.type(new FloatingPoint())).precision());
      case Type.Decimal -> {
        var type = (Decimal) field.type(new Decimal());
        yield scaled(Kind.DECIMAL, type.bitWidth() / 8, type.precision(), type.scale());
      }
      case Type.Date -> leaf(Kind.DATE, 4 << ((Date) field.type(new Date())).unit());
      case Type.Time -> {
        var type = (Time) field.type(new Time());
        yield scaled(Kind.TIME, type.bitWidth() / 8, 0, 3 * type.unit());
      }
      case Type.Timestamp -> {
        var type = (Timestamp) field.type(new Timestamp());
        boolean zoned = type.timezone() != null && !type.timezone().isEmpty();
        yield scaled(zoned ? Kind.INSTANT : Kind.CLOCK, 8, 0, 3 * type.unit());
      }
      case Type.Interval -> {
        if (((Interval) field.type(new Interval())).unit() != IntervalUnit.MONTH_DAY_NANO) {
          throw unsupported(field);
        }
        yield leaf(Kind.INTERVAL, 16);
      }
      case Type.Utf8 -> leaf(Kind.STRING, 4);
      case Type.LargeUtf8 -> leaf(Kind.STRING, 8);
      case Type.Binary -> leaf(Kind.BINARY, 4);
      case Type.LargeBinary -> leaf(Kind.BINARY, 8);
      case Type.Utf8View -> leaf(Kind.STRING_VIEW, 16);
      case Type.BinaryView -> leaf(Kind.BINARY_VIEW, 16);
      case Type.FixedSizeBinary ->
          leaf(
              Kind.FIXED_BINARY, ((FixedSizeBinary) field.type(new FixedSizeBinary())).byteWidth());
      case Type.List -> leaf(Kind.LIST, 4);
      case Type.LargeList -> leaf(Kind.LIST, 8);
      case Type.FixedSizeList ->
          leaf(Kind.FIXED_LIST, ((FixedSizeList) field.type(new FixedSizeList())).listSize());
      case Type.Map -> leaf(Kind.MAP, 4);
      case Type.Struct_ -> leaf(Kind.STRUCT, 0);
      default -> throw unsupported(field);
    };
  }

  private static DaemonException unsupported(Field field) {
    String type = Type.name(field.typeType());
    return new DaemonException(
        "unsupported", "Spark cannot read column " + field.name() + " of type " + type, null);
  }

  private static Layout integer(Int type) {
    return leaf(type.isSigned() ? Kind.SIGNED : Kind.UNSIGNED, type.bitWidth() / 8);
  }

  static Layout leaf(Kind kind, int width) {
    return scaled(kind, width, 0, 0);
  }

  private static Layout scaled(Kind kind, int width, int precision, int scale) {
    return new Layout("", kind, width, precision, scale, List.of(), 0);
  }

  Layout child(int i) {
    return children.get(i);
  }

  /** Returns a dictionary's values, and any other column as it is. */
  Layout plain() {
    return kind == Kind.DICTIONARY ? child(1) : this;
  }

  boolean holds(Kind wanted) {
    return kind == wanted || children.stream().anyMatch(child -> child.holds(wanted));
  }

  /**
   * Returns this layout, with each clock time made an instant if its unit differs in {@code twin}.
   */
  Layout withInstantsWhereUnitDiffers(Layout twin) {
    if (twin.children.size() != children.size()) {
      return this;
    }
    List<Layout> marked =
        IntStream.range(0, children.size())
            .mapToObj(i -> child(i).withInstantsWhereUnitDiffers(twin.child(i)))
            .toList();
    return new Layout(
        name,
        kind == Kind.CLOCK && scale != twin.scale ? Kind.INSTANT : kind,
        width,
        precision,
        scale,
        marked,
        dictionaryId);
  }
}
