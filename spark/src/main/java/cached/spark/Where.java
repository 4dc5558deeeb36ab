package cached.spark;

import java.math.BigDecimal;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;
import org.apache.spark.sql.connector.expressions.Expression;
import org.apache.spark.sql.connector.expressions.Literal;
import org.apache.spark.sql.connector.expressions.NamedReference;
import org.apache.spark.sql.connector.expressions.filter.Predicate;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.types.UTF8String;

/**
 * Writes Spark's predicates in the daemon's language. Spark does not check a pushed predicate
 * again, so one is written only if it means exactly the same there.
 */
final class Where {
  // Under the daemon's limit on parentheses.
  private static final int MAX_DEPTH = 200;

  private final Layout columns;
  private final StructType types;

  Where(Layout columns, StructType types) {
    this.columns = columns;
    this.types = types;
  }

  private record Column(String sql, Layout layout, DataType type) {}

  private static final class Inexact extends Exception {
    private static final long serialVersionUID = 1;
  }

  Optional<String> write(Predicate predicate) {
    try {
      return Optional.of(condition(predicate, 0));
    } catch (Inexact e) {
      return Optional.empty();
    }
  }

  static String quoteName(String name) {
    return '"' + name.replace("\"", "\"\"") + '"';
  }

  private String condition(Expression expression, int depth) throws Inexact {
    if (!(expression instanceof Predicate predicate) || depth > MAX_DEPTH) {
      throw new Inexact();
    }
    Expression[] parts = predicate.children();
    String name = predicate.name();
    return switch (name) {
      case "AND", "OR" ->
          "("
              + condition(parts[0], depth + 1)
              + " "
              + name
              + " "
              + condition(parts[1], depth + 1)
              + ")";
      case "NOT" -> "NOT (" + condition(parts[0], depth + 1) + ")";
      case "IS_NULL", "IS_NOT_NULL" -> column(parts[0]).sql + " " + name.replace('_', ' ');
      case "=", "<>", "<", "<=", ">", ">=" -> {
        Column subject = comparable(parts[parts[0] instanceof NamedReference ? 0 : 1]);
        yield operand(parts[0], subject) + " " + name + " " + operand(parts[1], subject);
      }
      case "<=>" -> {
        Column subject = comparable(parts[0]);
        if (!(parts[1] instanceof Literal<?> literal) || literal.value() == null) {
          throw new Inexact();
        }
        yield "("
            + subject.sql
            + " IS NOT NULL AND "
            + subject.sql
            + " = "
            + operand(literal, subject)
            + ")";
      }
      case "IN" -> in(parts);
      case "STARTS_WITH" -> like(parts, "", "%");
      case "ENDS_WITH" -> like(parts, "%", "");
      case "CONTAINS" -> like(parts, "%", "%");
      default -> throw new Inexact();
    };
  }

  private String in(Expression[] parts) throws Inexact {
    Column subject = comparable(parts[0]);
    // Whether Spark finds one zero in a list that holds the other depends on the list's length.
    if (parts.length < 2 || subject.layout.kind() == Layout.Kind.FLOAT) {
      throw new Inexact();
    }
    List<String> values = new ArrayList<>();
    for (int i = 1; i < parts.length; i++) {
      values.add(operand(parts[i], subject));
    }
    return subject.sql + " IN (" + String.join(", ", values) + ")";
  }

  private String like(Expression[] parts, String before, String after) throws Inexact {
    Column subject = comparable(parts[0]);
    if (!subject.type.equals(DataTypes.StringType)
        || !(parts[1] instanceof Literal<?> literal && literal.value() instanceof UTF8String text)
        || !literal.dataType().equals(DataTypes.StringType)
        || !text.isValid()) {
      throw new Inexact();
    }
    return subject.sql
        + " LIKE "
        + quote(before + text.toString().replaceAll("[!%_]", "!$0") + after)
        + " ESCAPE '!'";
  }

  private Column column(Expression expression) throws Inexact {
    if (!(expression instanceof NamedReference reference)) {
      throw new Inexact();
    }
    Layout layout = columns;
    DataType type = types;
    for (String name : reference.fieldNames()) {
      if (layout.kind() != Layout.Kind.STRUCT
          || !(type instanceof StructType struct)
          || struct.getFieldIndex(name).isEmpty()) {
        throw new Inexact();
      }
      layout = layout.child(struct.fieldIndex(name)).plain();
      type = struct.apply(name).dataType();
    }
    return new Column(
        Arrays.stream(reference.fieldNames())
            .map(Where::quoteName)
            .collect(Collectors.joining(".")),
        layout,
        type);
  }

  /** Returns a column whose values reach Spark unchanged. */
  private Column comparable(Expression expression) throws Inexact {
    Column column = column(expression);
    Layout layout = column.layout;
    boolean unchanged =
        switch (layout.kind()) {
          case BOOLEAN, SIGNED, UNSIGNED, STRING, STRING_VIEW, BINARY, BINARY_VIEW, FIXED_BINARY ->
              true;
          case FLOAT -> layout.width() > 2;
          case DECIMAL -> column.type instanceof DecimalType;
          case DATE -> layout.width() == 4;
          case INSTANT, CLOCK -> layout.scale() <= 6;
          default -> false;
        };
    if (!unchanged) {
      throw new Inexact();
    }
    return column;
  }

  private String operand(Expression expression, Column subject) throws Inexact {
    if (expression instanceof Literal<?> literal && literal.dataType().equals(subject.type)) {
      return value(literal.value(), subject.layout);
    }
    Column other = comparable(expression);
    if (other.layout.kind() != subject.layout.kind() || !other.type.equals(subject.type)) {
      throw new Inexact();
    }
    return other.sql;
  }

  private static String value(Object value, Layout layout) throws Inexact {
    if (value == null) {
      return "NULL";
    } else if (value instanceof Boolean truth) {
      return truth ? "TRUE" : "FALSE";
    } else if (value instanceof Decimal decimal) {
      return decimal.toJavaBigDecimal().toPlainString();
    } else if (value instanceof UTF8String text) {
      return text.isValid() ? quote(text.toString()) : binary(text.getBytes());
    } else if (value instanceof byte[] bytes) {
      return binary(bytes);
    } else if (value instanceof Number number) {
      return number(number, layout.kind());
    }
    throw new Inexact();
  }

  private static String number(Number number, Layout.Kind kind) {
    return switch (kind) {
      case FLOAT ->
          Double.isFinite(number.doubleValue())
              ? new BigDecimal(number.doubleValue()).toPlainString()
              : quote(number.toString());
      case DATE -> "DATE '" + LocalDate.ofEpochDay(number.intValue()) + "'";
      case CLOCK -> "TIMESTAMP '" + clock(number.longValue()) + "'";
      case INSTANT -> "TIMESTAMP '" + clock(number.longValue()) + "Z'";
      default -> number.toString();
    };
  }

  private static LocalDateTime clock(long micros) {
    return LocalDateTime.ofEpochSecond(
        Math.floorDiv(micros, 1_000_000), Math.floorMod(micros, 1_000_000) * 1000, ZoneOffset.UTC);
  }

  private static String quote(String text) {
    return "'" + text.replace("'", "''") + "'";
  }

  private static String binary(byte[] bytes) {
    return "X'" + HexFormat.of().formatHex(bytes) + "'";
  }
}
