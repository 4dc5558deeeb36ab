//go:build !purego

#include "textflag.h"

// func unpackAVX2(dst *uint32, src *byte, groups int, width uint, table *layout)
TEXT ·unpackAVX2(SB), NOSPLIT, $0-40
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ groups+16(FP), DX
	MOVQ width+24(FP), CX
	MOVQ table+32(FP), AX

	VMOVDQU      (AX), Y1   // shuffle
	VMOVDQU      32(AX), Y2 // shift
	MOVL         $1, AX
	SHLL         CX, AX
	DECL         AX
	VMOVD        AX, X3
	VPBROADCASTD X3, Y3     // mask
	MOVQ         CX, BX
	SHRQ         $1, BX     // the byte in which the fifth value starts

group:
	VMOVDQU     (SI), X0
	VINSERTI128 $1, (SI)(BX*1), Y0, Y0
	VPSHUFB     Y1, Y0, Y0
	VPSRLVD     Y2, Y0, Y0
	VPAND       Y3, Y0, Y0
	VMOVDQU     Y0, (DI)
	ADDQ        CX, SI
	ADDQ        $32, DI
	DECQ        DX
	JNZ         group

	VZEROUPPER
	RET
