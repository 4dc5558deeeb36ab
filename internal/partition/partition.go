// Package partition turns Hive-style folder names into typed columns.
package partition

import (
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/cached/cached/internal/compact"
	"github.com/cached/cached/internal/fault"
	"github.com/cached/cached/internal/mem"
)

// NullName is the folder value that stands for null.
const NullName = "__HIVE_DEFAULT_PARTITION__"

// Values holds one file's text for each partition column; nil is null.
type Values []*string

// Discover finds the name=value folders in paths, which are relative to the
// table. A file that lacks one has null there.
func Discover(paths []string) ([]arrow.Field, []Values) {
	var fields []arrow.Field
	values := make([]Values, len(paths))
	previous := ""
	for i, path := range paths {
		folder := path[:strings.LastIndexByte(path, '/')+1]
		if i > 0 && folder == previous {
			values[i] = values[i-1]
			continue
		}
		previous = folder
		for segment := range strings.SplitSeq(folder, "/") {
			name, text, ok := strings.Cut(segment, "=")
			if !ok || name == "" {
				continue
			}
			name = Unescape(name)
			column := slices.IndexFunc(fields, func(f arrow.Field) bool { return strings.EqualFold(f.Name, name) })
			if column < 0 {
				column, fields = len(fields), append(fields, arrow.Field{Name: name, Nullable: true})
			}
			values[i] = pad(values[i], column+1)
			values[i][column] = Text(text)
		}
	}
	for i := range values {
		values[i] = pad(values[i], len(fields))
	}
	for column := range fields {
		fields[column].Type = infer(values, column)
	}
	return fields, values
}

func pad(values Values, n int) Values {
	if len(values) >= n {
		return values
	}
	return slices.Concat(values, make(Values, n-len(values)))
}

// Text returns the value that a folder spells, or nil for null.
func Text(spelt string) *string {
	if spelt == NullName {
		return nil
	}
	text := Unescape(spelt)
	return &text
}

// Unescape decodes percent-escapes. As in Hive, a stray % stands for itself.
func Unescape(text string) string {
	var plain strings.Builder
	for ; len(text) > 0; text = text[1:] {
		if text[0] == '%' && len(text) >= 3 {
			if decoded, err := url.PathUnescape(text[:3]); err == nil {
				plain.WriteString(decoded)
				text = text[2:]
				continue
			}
		}
		plain.WriteByte(text[0])
	}
	return plain.String()
}

// A type is inferred only if it gives back each value's spelling, so that 007
// and 1.10 stay text.
var inferred = []struct {
	dataType arrow.DataType
	fits     func(string) bool
}{
	{arrow.PrimitiveTypes.Int64, func(text string) bool {
		n, err := strconv.ParseInt(text, 10, 64)
		return err == nil && strconv.FormatInt(n, 10) == text
	}},
	{arrow.PrimitiveTypes.Float64, func(text string) bool {
		n, err := strconv.ParseFloat(text, 64)
		return err == nil && math.Abs(n) < 1<<53 && strconv.FormatFloat(n, 'f', -1, 64) == strings.TrimSuffix(text, ".0")
	}},
	{arrow.FixedWidthTypes.Boolean, func(text string) bool { return text == "true" || text == "false" }},
	{arrow.FixedWidthTypes.Date32, func(text string) bool {
		_, err := time.Parse(time.DateOnly, text)
		return err == nil
	}},
	{&arrow.TimestampType{Unit: arrow.Microsecond}, func(text string) bool {
		_, err := arrow.TimestampFromString(text, arrow.Microsecond)
		_, layoutErr := time.Parse(time.DateTime, text)
		return err == nil && layoutErr == nil
	}},
}

func infer(values []Values, column int) arrow.DataType {
	distinct := map[string]bool{}
	for _, file := range values {
		if file[column] != nil {
			distinct[*file[column]] = true
		}
	}
	for _, candidate := range inferred {
		fits := len(distinct) > 0
		for text := range distinct {
			fits = fits && candidate.fits(text)
		}
		if fits {
			return candidate.dataType
		}
	}
	return arrow.BinaryTypes.String
}

// Constant returns a one-row array of field's type that holds text. A timestamp
// without an offset, in a column of instants, is a clock time in zone.
func Constant(field arrow.Field, text *string, zone *time.Location) (arrow.Array, error) {
	if text == nil {
		return compact.Nulls(field.Type, 1, mem.Heap{})
	}
	switch field.Type.ID() {
	case arrow.STRING, arrow.LARGE_STRING, arrow.STRING_VIEW, arrow.DICTIONARY:
		if !utf8.ValidString(*text) {
			return nil, fault.New(fault.BadData, "partition value %q of column %q is not UTF-8", *text, field.Name)
		}
		builder := array.NewStringBuilder(memory.NewGoAllocator())
		builder.Append(*text)
		return compact.Relayout(builder.NewArray(), field.Type, mem.Heap{})
	case arrow.BINARY, arrow.BINARY_VIEW:
		builder := array.NewBinaryBuilder(memory.NewGoAllocator(), arrow.BinaryTypes.Binary)
		builder.AppendString(*text)
		return compact.Relayout(builder.NewArray(), field.Type, mem.Heap{})
	default:
		builder := array.NewBuilder(memory.NewGoAllocator(), field.Type)
		if arrow.IsNested(field.Type.ID()) || losesDigits(field.Type, *text) ||
			builder.AppendValueFromString(withOffset(field.Type, *text, zone)) != nil || builder.NullN() > 0 {
			return nil, fault.New(fault.BadData, "partition value %q does not fit column %q of type %s", *text, field.Name, field.Type)
		}
		return builder.NewArray(), nil
	}
}

func withOffset(dataType arrow.DataType, text string, zone *time.Location) string {
	if timestamp, ok := dataType.(*arrow.TimestampType); ok && timestamp.TimeZone != "" {
		for _, layout := range []string{time.DateTime, "2006-01-02T15:04:05", time.DateOnly} {
			if instant, err := time.ParseInLocation(layout, text, zone); err == nil {
				return instant.UTC().Format(time.RFC3339Nano)
			}
		}
	}
	return text
}

func losesDigits(dataType arrow.DataType, text string) bool {
	decimal, ok := dataType.(arrow.DecimalType)
	if !ok {
		return false
	}
	digits, power, _ := strings.Cut(strings.ToLower(text), "e")
	exponent, _ := strconv.Atoi(power)
	_, fraction, _ := strings.Cut(digits, ".")
	return len(strings.TrimRight(fraction, "0"))-exponent > int(decimal.GetScale())
}
