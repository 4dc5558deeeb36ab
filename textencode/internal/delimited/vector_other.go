//go:build !amd64 || purego

package delimited

func classify(into []masks, text []byte, delimiter, quote, escape byte) bool {
	return classifyPlain(into, text, delimiter, quote, escape)
}

func flatten(cuts, ends []uint32, lanes []masks, base uint32) (cutCount, endCount int) {
	return flattenPlain(cuts, ends, lanes, base)
}

func integerQuads([]int64, fields, []uint32) int { return 0 }
func floatQuads([]float64, fields, []uint32) int { return 0 }
func dateQuads([]int32, fields, []uint32) int    { return 0 }
