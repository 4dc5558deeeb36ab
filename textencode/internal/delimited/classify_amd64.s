//go:build !purego

#include "textflag.h"

// STORE writes the high bits of Y8 and Y9 as the mask at offset.
#define STORE(offset) \
	VPMOVMSKB Y8, AX;         \
	VPMOVMSKB Y9, BX;         \
	MOVL      AX, offset(DI); \
	MOVL      BX, (offset+4)(DI)

#define MATCH(symbol, offset) \
	VPCMPEQB Y6, symbol, Y8; \
	VPCMPEQB Y7, symbol, Y9; \
	STORE(offset)

// func classifyAVX2(into *masks, text *byte, lanes int, symbols *[5]byte) (high uint32)
TEXT ·classifyAVX2(SB), NOSPLIT, $0-36
	MOVQ         into+0(FP), DI
	MOVQ         text+8(FP), SI
	MOVQ         lanes+16(FP), CX
	MOVQ         symbols+24(FP), AX
	VPBROADCASTB 0(AX), Y0
	VPBROADCASTB 1(AX), Y1
	VPBROADCASTB 2(AX), Y2
	VPBROADCASTB 3(AX), Y3
	VPBROADCASTB 4(AX), Y4
	VPXOR        Y5, Y5, Y5

lane:
	VMOVDQU    (SI), Y6
	VMOVDQU    32(SI), Y7
	PREFETCHT0 1024(SI)
	VPOR       Y6, Y5, Y5
	VPOR       Y7, Y5, Y5
	MATCH(Y0, 0)
	VPCMPEQB   Y6, Y3, Y8
	VPCMPEQB   Y7, Y3, Y9
	VPCMPEQB   Y6, Y4, Y10
	VPCMPEQB   Y7, Y4, Y11
	VPOR       Y10, Y8, Y8
	VPOR       Y11, Y9, Y9
	STORE(8)
	MATCH(Y1, 16)
	MATCH(Y2, 24)
	ADDQ       $64, SI
	ADDQ       $32, DI
	DECQ       CX
	JNZ        lane

	VPMOVMSKB Y5, AX
	MOVL      AX, high+32(FP)
	VZEROUPPER
	RET

// CUT writes the offset after the lowest bit of AX, and clears the bit. Past
// the last bit it writes rubbish, which the next lane overwrites: that is
// cheaper than a branch that cannot be predicted.
#define CUT(offset) \
	TZCNTQ AX, DX; \
	BLSRQ  AX, AX; \
	ADDL   R8, DX; \
	MOVL   DX, offset(R13)

// END writes the index of the cut after the lowest line end in BX.
#define END(pointer) \
	BLSMSKQ BX, DX; \
	ANDQ    AX, DX; \
	POPCNTQ DX, DX; \
	ADDL    R10, DX; \
	MOVL    DX, (pointer); \
	BLSRQ   BX, BX

// func flattenBMI(cuts, ends *uint32, lanes *masks, count int, base uint32) (cutCount, endCount int)
TEXT ·flattenBMI(SB), NOSPLIT, $0-56
	MOVQ cuts+0(FP), DI
	MOVQ ends+8(FP), R9
	MOVQ lanes+16(FP), SI
	MOVQ count+24(FP), CX
	MOVL base+32(FP), R8
	INCL R8
	XORQ R10, R10        // cuts so far
	XORQ R11, R11        // ends so far

lane:
	MOVQ    (SI), AX
	MOVQ    8(SI), BX
	ORQ     BX, AX
	LEAQ    (R9)(R11*4), R13
	POPCNTQ BX, R12
	ADDQ    R12, R11

end:
	END(R13)
	LEAQ 4(R13), R13
	JNZ  end

	LEAQ    (DI)(R10*4), R13
	POPCNTQ AX, R12
	ADDQ    R12, R10

cut:
	CUT(0)
	CUT(4)
	CUT(8)
	CUT(12)
	CUT(16)
	CUT(20)
	CUT(24)
	CUT(28)
	CUT(32)
	CUT(36)
	CUT(40)
	CUT(44)
	ADDQ  $48, R13
	TESTQ AX, AX
	JNZ   cut

	ADDL $64, R8
	ADDQ $32, SI
	DECQ CX
	JNZ  lane

	MOVQ R10, cutCount+40(FP)
	MOVQ R11, endCount+48(FP)
	RET
