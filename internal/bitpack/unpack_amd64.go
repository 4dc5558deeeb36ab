//go:build !purego

package bitpack

import "golang.org/x/sys/cpu"

// A value and the up to 7 bits before it must fit a 32-bit lane.
const maxVectorWidth = 25

// vectorReach is more than the kernel reads from the start of a group.
const vectorReach = 32

// A layout moves each of a group's values into its own lane. The kernel loads
// the first four values into one half of a register, the rest into the other.
type layout struct {
	shuffle [32]byte
	shift   [Group]uint32
}

var layouts = func() (all [maxVectorWidth + 1]layout) {
	for width := range all {
		for value := range Group {
			bit := value*width - value/4*(width/2*8)
			all[width].shift[value] = uint32(bit % 8)
			for i := range 4 {
				all[width].shuffle[value*4+i] = byte(bit/8 + i)
			}
		}
	}
	return all
}()

// unpackVector unpacks some leading groups and returns how many values that is.
func unpackVector(dst []uint32, src []byte, width uint) int {
	if !cpu.X86.HasAVX2 || width > maxVectorWidth || len(src) < vectorReach {
		return 0
	}
	groups := len(dst) / Group
	if spare := len(src) - vectorReach; groups*int(width) > spare {
		groups = spare / int(width)
	}
	if groups > 0 {
		unpackAVX2(&dst[0], &src[0], groups, width, &layouts[width])
	}
	return groups * Group
}

//go:noescape
func unpackAVX2(dst *uint32, src *byte, groups int, width uint, table *layout)
