//go:build !purego

package delimited

import "golang.org/x/sys/cpu"

var vector = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasPOPCNT

func classify(into []masks, text []byte, delimiter, quote, escape byte) bool {
	if !vector || len(into) == 0 {
		return classifyPlain(into, text, delimiter, quote, escape)
	}
	_ = text[len(into)*lane-1]
	return classifyAVX2(&into[0], &text[0], len(into), &[5]byte{delimiter, quote, escape, '\n', '\r'}) == 0
}

func flatten(cuts, ends []uint32, lanes []masks, base uint32) (cutCount, endCount int) {
	if !vector || len(lanes) == 0 {
		return flattenPlain(cuts, ends, lanes, base)
	}
	_, _ = cuts[len(lanes)*lane+flattenSlack-1], ends[len(lanes)*lane]
	return flattenBMI(&cuts[0], &ends[0], &lanes[0], len(lanes), base)
}

//go:noescape
func classifyAVX2(into *masks, text *byte, lanes int, symbols *[5]byte) (high uint32)

//go:noescape
func flattenBMI(cuts, ends *uint32, lanes *masks, count int, base uint32) (cutCount, endCount int)
