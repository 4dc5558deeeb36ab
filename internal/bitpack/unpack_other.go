//go:build !amd64 || purego

package bitpack

func unpackVector([]uint32, []byte, uint) int { return 0 }
