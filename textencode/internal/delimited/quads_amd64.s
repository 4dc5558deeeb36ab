//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// DI is out, SI text, DX cuts, BX rows, CX the count, AX the fields done and
// R8 the constants. Y15 is zero. Y7 collects what makes a quad unfit.

// WORDS loads a word from each of the places that R9 to R12 give. Plain loads
// beat a gather on most processors.
#define WORDS(base, offset, scale, X, Y) \
	VMOVQ       offset(base)(R9*scale), X;             \
	VPINSRQ     $1, offset(base)(R10*scale), X, X;     \
	VMOVQ       offset(base)(R11*scale), X14;          \
	VPINSRQ     $1, offset(base)(R12*scale), X14, X14; \
	VINSERTI128 $1, X14, Y, Y

// FIELDS sets Y0 to the first words of four fields, Y1 to their lengths, and R9 to R12 to their offsets.
#define FIELDS \
	MOVL   (BX)(AX*4), R9;                    \
	MOVL   4(BX)(AX*4), R10;                  \
	MOVL   8(BX)(AX*4), R11;                  \
	MOVL   12(BX)(AX*4), R12;                 \
	WORDS(DX, 0, 4, X2, Y2);                  \
	MOVL   (DX)(R9*4), R9;                    \
	MOVL   (DX)(R10*4), R10;                  \
	MOVL   (DX)(R11*4), R11;                  \
	MOVL   (DX)(R12*4), R12;                  \
	WORDS(SI, 0, 1, X0, Y0);                  \
	VPSRLQ $32, Y2, Y1;                       \
	VPAND  quadConstants_lowHalf(R8), Y2, Y2; \
	VPSUBQ Y2, Y1, Y1;                        \
	VPSUBQ quadConstants_one(R8), Y1, Y1

// DIGITS sets Y6 where there is a minus, drops that from Y0, and sets Y2 as digitsOf does.
#define DIGITS \
	VPCMPGTQ quadConstants_eight(R8), Y1, Y7;       \
	VPAND    quadConstants_lowByte(R8), Y0, Y6;     \
	VPCMPEQQ quadConstants_minus(R8), Y6, Y6;       \
	VPADDQ   Y6, Y1, Y1;                            \
	VPAND    quadConstants_eight(R8), Y6, Y2;       \
	VPSRLVQ  Y2, Y0, Y0;                            \
	VMOVDQU  quadConstants_one(R8), Y3;             \
	VPCMPGTQ Y1, Y3, Y2;                            \
	VPOR     Y2, Y7, Y7;                            \
	VPCMPGTQ Y3, Y1, Y3;                            \
	VPAND    quadConstants_zeroLedMask(R8), Y0, Y2; \
	VPCMPEQQ quadConstants_zeroLed(R8), Y2, Y2;     \
	VPAND    Y3, Y2, Y2;                            \
	VPOR     Y2, Y7, Y7;                            \
	VPSLLQ   $3, Y1, Y1;                            \
	VMOVDQU  quadConstants_sixtyFour(R8), Y3;       \
	VPSUBQ   Y1, Y3, Y3;                            \
	VPXOR    quadConstants_zeros(R8), Y0, Y2;       \
	VPSLLVQ  Y3, Y2, Y2

// PAIRS checks the digits in Y2, and turns each two into a number.
#define PAIRS \
	VPSUBUSB   quadConstants_nines(R8), Y2, Y3; \
	VPOR       Y3, Y7, Y7;                      \
	VPMADDUBSW quadConstants_pairs(R8), Y2, Y2

// VALUE is valueOf for Y2.
#define VALUE \
	PAIRS;                                          \
	VPMADDWD quadConstants_fours(R8), Y2, Y2;       \
	VPSRLQ   $32, Y2, Y3;                           \
	VPMULUDQ quadConstants_tenThousand(R8), Y2, Y2; \
	VPADDQ   Y3, Y2, Y2

// FLOAT converts integers below 2^52.
#define FLOAT(Y) \
	VPOR   quadConstants_twoTo52(R8), Y, Y; \
	VSUBPD quadConstants_twoTo52(R8), Y, Y

// func integersAVX2(out *int64, text, cuts unsafe.Pointer, rows *uint32, count int, c *quadConstants) int
TEXT ·integersAVX2(SB), NOSPLIT, $0-56
	MOVQ  out+0(FP), DI
	MOVQ  text+8(FP), SI
	MOVQ  cuts+16(FP), DX
	MOVQ  rows+24(FP), BX
	MOVQ  count+32(FP), CX
	MOVQ  c+40(FP), R8
	XORL  AX, AX
	VPXOR Y15, Y15, Y15

next:
	FIELDS
	DIGITS
	VALUE
	VPXOR   Y6, Y2, Y2
	VPSUBQ  Y6, Y2, Y2
	VMOVDQU Y2, (DI)(AX*8)
	VPTEST  Y7, Y7
	JNZ     done
	ADDQ    $4, AX
	CMPQ    AX, CX
	JLT     next

done:
	MOVQ AX, ret+48(FP)
	VZEROUPPER
	RET

// func floatsAVX2(out *float64, text, cuts unsafe.Pointer, rows *uint32, count int, c *quadConstants) int
TEXT ·floatsAVX2(SB), NOSPLIT, $0-56
	MOVQ  out+0(FP), DI
	MOVQ  text+8(FP), SI
	MOVQ  cuts+16(FP), DX
	MOVQ  rows+24(FP), BX
	MOVQ  count+32(FP), CX
	MOVQ  c+40(FP), R8
	XORL  AX, AX
	VPXOR Y15, Y15, Y15

next:
	FIELDS
	DIGITS
	VPAND    quadConstants_lowByte(R8), Y0, Y0
	VPCMPEQQ quadConstants_point(R8), Y0, Y0
	VPOR     Y0, Y7, Y7

	// Y4 gets the bytes up to the first point, and Y5 those after it. Both are empty if there is none.
	VPCMPEQB quadConstants_points(R8), Y2, Y3
	VPCMPEQQ Y15, Y3, Y0
	VPSUBQ   Y3, Y15, Y4
	VPAND    Y3, Y4, Y4
	VPSLLQ   $8, Y4, Y4
	VPSUBQ   Y4, Y15, Y5
	VPSUBQ   quadConstants_one(R8), Y4, Y4
	VPANDN   Y4, Y0, Y4

	// The digits before the point move up over it.
	VPSLLQ    $8, Y2, Y3
	VPBLENDVB Y4, Y3, Y2, Y2
	VALUE
	FLOAT(Y2)

	VPAND   quadConstants_ones(R8), Y5, Y5
	VPSADBW Y15, Y5, Y5
	VPERMD  quadConstants_powers(R8), Y5, Y5
	VPAND   quadConstants_lowHalf(R8), Y5, Y5
	FLOAT(Y5)
	VDIVPD  Y5, Y2, Y2
	VPSLLQ  $63, Y6, Y6
	VPOR    Y6, Y2, Y2
	VMOVDQU Y2, (DI)(AX*8)
	VPTEST  Y7, Y7
	JNZ     done
	ADDQ    $4, AX
	CMPQ    AX, CX
	JLT     next

done:
	MOVQ AX, ret+48(FP)
	VZEROUPPER
	RET

// func datesAVX2(out *int32, text, cuts unsafe.Pointer, rows *uint32, count int, c *quadConstants) int
TEXT ·datesAVX2(SB), NOSPLIT, $0-56
	MOVQ  out+0(FP), DI
	MOVQ  text+8(FP), SI
	MOVQ  cuts+16(FP), DX
	MOVQ  rows+24(FP), BX
	MOVQ  count+32(FP), CX
	MOVQ  c+40(FP), R8
	XORL  AX, AX
	VPXOR Y15, Y15, Y15
	VMOVDQU quadConstants_monthLengths(R8), Y8
	VMOVDQU quadConstants_marchLow(R8), Y9
	VMOVDQU quadConstants_marchHigh(R8), Y10
	VMOVDQU quadConstants_three(R8), Y11

next:
	FIELDS
	WORDS(SI, 2, 1, X4, Y4)
	VPXOR quadConstants_ten(R8), Y1, Y7
	VPXOR quadConstants_dateLayout(R8), Y0, Y0
	VPAND quadConstants_dashes(R8), Y0, Y3
	VPOR  Y3, Y7, Y7

	// Y2 gets YYYYMMDD, then Y3 the year, Y4 the month and Y5 the day.
	VPAND    quadConstants_lowHalf(R8), Y0, Y2
	VPSRLQ   $8, Y0, Y0
	VPAND    quadConstants_monthPlace(R8), Y0, Y0
	VPXOR    quadConstants_zeros(R8), Y4, Y4
	VPAND    quadConstants_dayPlace(R8), Y4, Y4
	VPOR     Y0, Y2, Y2
	VPOR     Y4, Y2, Y2
	PAIRS
	VPMADDWD quadConstants_century(R8), Y2, Y3
	VPSRLQ   $32, Y2, Y4
	VPAND    quadConstants_lowWord(R8), Y4, Y4
	VPSRLQ   $48, Y2, Y5

	VPCMPGTQ quadConstants_twelve(R8), Y4, Y0
	VPSHUFB  Y4, Y8, Y1
	VPCMPGTQ Y1, Y5, Y1
	VPCMPEQQ Y15, Y5, Y2
	VPOR     Y0, Y7, Y7
	VPOR     Y1, Y7, Y7
	VPOR     Y2, Y7, Y7

	// As spell.Days does, with years that start in March.
	VPCMPGTQ Y4, Y11, Y0
	VPADDQ   quadConstants_cycle(R8), Y3, Y3
	VPADDQ   Y0, Y3, Y3
	VPSHUFB  Y4, Y9, Y0
	VPSHUFB  Y4, Y10, Y1
	VPSLLQ   $8, Y1, Y1
	VPADDQ   Y0, Y5, Y5
	VPADDQ   Y1, Y5, Y5
	VPMULUDQ quadConstants_yearDays(R8), Y3, Y0
	VPSRLQ   $2, Y3, Y1
	VPMULUDQ quadConstants_hundredth(R8), Y3, Y2
	VPADDQ   Y0, Y5, Y5
	VPADDQ   Y1, Y5, Y5
	VPSRLQ   $19, Y2, Y0
	VPSRLQ   $21, Y2, Y1
	VPSUBQ   Y0, Y5, Y5
	VPADDQ   Y1, Y5, Y5
	VPSUBQ   quadConstants_epoch(R8), Y5, Y5
	VPSHUFD  $8, Y5, Y5
	VPERMQ   $8, Y5, Y5
	VMOVDQU  X5, (DI)(AX*4)
	VPTEST  Y7, Y7
	JNZ     done
	ADDQ    $4, AX
	CMPQ    AX, CX
	JLT     next

done:
	MOVQ AX, ret+48(FP)
	VZEROUPPER
	RET
