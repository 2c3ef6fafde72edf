//go:build !noasm

#include "textflag.h"

// Marks the 32 bytes at addr into AX. As signed bytes, all beyond ASCII are below a space too.
#define MARK(addr) \
	VMOVDQU   addr, Y0   \
	VPCMPEQB  Y0, Y4, Y1 \
	VPCMPEQB  Y0, Y5, Y2 \
	VPCMPGTB  Y0, Y6, Y3 \
	VPOR      Y1, Y2, Y1 \
	VPOR      Y1, Y3, Y1 \
	VPMOVMSKB Y1, AX

#define SPLAT(c, x, y) \
	MOVL         $c, AX \
	VMOVD        AX, x  \
	VPBROADCASTB x, y

// func firstSpecialAVX2(text string) int, for 32 bytes or more
TEXT ·firstSpecialAVX2(SB), NOSPLIT, $0-24
	MOVQ text_base+0(FP), SI
	MOVQ text_len+8(FP), CX
	SPLAT(0x22, X4, Y4)
	SPLAT(0x5c, X5, Y5)
	SPLAT(0x20, X6, Y6)
	SUBQ $32, CX
	XORQ DX, DX

search:
	MARK((SI)(DX*1))
	TESTL AX, AX
	JNZ   found
	ADDQ  $32, DX
	CMPQ  DX, CX
	JB    search

	// The last block overlaps the one before, which had none.
	MOVQ CX, DX
	MARK((SI)(DX*1))
	BTSQ $32, AX

found:
	BSFQ AX, AX
	ADDQ DX, AX
	MOVQ AX, ret+16(FP)
	VZEROUPPER
	RET

// func markAVX2(marks *byte, text string), for 32 bytes or more
TEXT ·markAVX2(SB), NOSPLIT, $0-24
	MOVQ marks+0(FP), DI
	MOVQ text_base+8(FP), SI
	MOVQ text_len+16(FP), CX
	SPLAT(0x22, X4, Y4)
	SPLAT(0x5c, X5, Y5)
	SPLAT(0x20, X6, Y6)

block:
	MARK((SI))
	MOVL AX, (DI)
	ADDQ $32, SI
	ADDQ $4, DI
	SUBQ $32, CX
	CMPQ CX, $32
	JAE  block

	// The last CX bytes are read with the ones before them, so that nothing past the text is.
	MARK(-32(SI)(CX*1))
	BTSQ $32, AX
	NEGQ CX
	ADDQ $32, CX
	SHRQ CX, AX
	MOVQ AX, (DI)
	VZEROUPPER
	RET
