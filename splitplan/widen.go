package splitplan

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/cached/cached/internal/footer"
	"github.com/cached/cached/internal/pqschema"
	"github.com/cached/cached/internal/recipe"
)

// canRead reports whether every value of a stored leaf fits the target type.
func (o Options) canRead(stored *pqschema.Node, target arrow.DataType) bool {
	from := stored.Field.Type
	switch {
	case from == target:
		return true
	case isString(target):
		// Hive and Impala long wrote strings without saying so.
		return isString(from) || stored.Logical.Kind == footer.Enum || (o.declared != nil && isBinary(from))
	case isBinary(target):
		return isBinary(from) || isString(from) || from.ID() == arrow.FIXED_SIZE_BINARY
	case target.ID() == arrow.TIMESTAMP:
		return o.canReadTimestamp(stored, target)
	case from.ID() == arrow.DURATION && target.ID() == arrow.INT64:
		return o.declared != nil
	default:
		return widensNumber(from, target) || arrow.TypeEqual(from, target)
	}
}

func (o Options) canReadTimestamp(stored *pqschema.Node, target arrow.DataType) bool {
	from, fromOK := stored.Field.Type.(*arrow.TimestampType)
	to, toOK := target.(*arrow.TimestampType)
	if !fromOK || !toOK || to.Unit < from.Unit {
		return false
	}
	// An instant is not a wall clock, unless the request says so. INT96 can be either.
	return (from.TimeZone == "") == (to.TimeZone == "") || o.declared != nil || stored.Physical == recipe.Int96
}

func widensNumber(from, to arrow.DataType) bool {
	switch {
	case arrow.IsDecimal(to.ID()):
		fromWhole, fromScale, ok := digits(from)
		toWhole, toScale, _ := digits(to)
		return ok && toWhole >= fromWhole && toScale >= fromScale
	case arrow.IsInteger(from.ID()) && arrow.IsInteger(to.ID()):
		return bitWidth(to) > bitWidth(from) && (arrow.IsUnsignedInteger(from.ID()) || arrow.IsSignedInteger(to.ID()))
	case arrow.IsInteger(from.ID()):
		return to.ID() == arrow.FLOAT64 && bitWidth(from) <= 32
	default:
		return arrow.IsFloating(from.ID()) && arrow.IsFloating(to.ID()) && bitWidth(to) > bitWidth(from)
	}
}

// digits returns how many digits an exact number has on each side of its point.
func digits(t arrow.DataType) (whole, scale int32, ok bool) {
	if decimal, ok := t.(arrow.DecimalType); ok {
		return decimal.GetPrecision() - decimal.GetScale(), decimal.GetScale(), true
	}
	whole, ok = pqschema.IntegerDigits[t.ID()]
	return whole, 0, ok
}

func bitWidth(t arrow.DataType) int {
	if fixed, ok := t.(arrow.FixedWidthDataType); ok {
		return fixed.BitWidth()
	}
	return 0
}

func isString(t arrow.DataType) bool {
	if dictionary, ok := t.(*arrow.DictionaryType); ok {
		t = dictionary.ValueType
	}
	return t.ID() == arrow.STRING || t.ID() == arrow.LARGE_STRING || t.ID() == arrow.STRING_VIEW
}

func isBinary(t arrow.DataType) bool {
	return t.ID() == arrow.BINARY || t.ID() == arrow.LARGE_BINARY || t.ID() == arrow.BINARY_VIEW
}
