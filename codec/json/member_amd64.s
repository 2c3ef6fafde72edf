//go:build !noasm

#include "textflag.h"

DATA specials<>+0(SB)/4, $0x22222222
DATA specials<>+4(SB)/4, $0x5c5c5c5c
DATA specials<>+8(SB)/4, $0x20202020
GLOBL specials<>(SB), RODATA|NOPTR, $12

// func putMemberAVX2(to *byte, key, text string) bool
TEXT ·putMemberAVX2(SB), NOSPLIT, $0-41
	MOVQ to+0(FP), DI
	MOVQ key_base+8(FP), SI
	MOVQ key_len+16(FP), CX
	MOVB $0x22, 1(DI)
	XORL DX, DX

key:
	VMOVDQU (SI)(DX*1), Y0
	VMOVDQU Y0, 2(DI)(DX*1)
	ADDQ    $32, DX
	CMPQ    DX, CX
	JB      key

	MOVL         $0x223a22, 2(DI)(CX*1)
	LEAQ         5(DI)(CX*1), DI
	MOVQ         text_base+24(FP), SI
	MOVQ         text_len+32(FP), CX
	VPBROADCASTD specials<>+0(SB), Y4
	VPBROADCASTD specials<>+4(SB), Y5
	VPBROADCASTD specials<>+8(SB), Y6
	XORL         DX, DX
	XORL         BX, BX
	XORL         AX, AX

	// BX gathers the specials of all blocks but the last. As signed bytes, all beyond ASCII are below a space.
text:
	ORL       AX, BX
	VMOVDQU   (SI)(DX*1), Y0
	VMOVDQU   Y0, (DI)(DX*1)
	VPCMPEQB  Y0, Y4, Y1
	VPCMPEQB  Y0, Y5, Y2
	VPCMPGTB  Y0, Y6, Y3
	VPOR      Y1, Y2, Y1
	VPOR      Y1, Y3, Y1
	VPMOVMSKB Y1, AX
	ADDQ      $32, DX
	CMPQ      DX, CX
	JB        text

	MOVB  $0x22, (DI)(CX*1)
	SUBQ  CX, DX
	MOVL  DX, CX
	SHLQ  CX, AX
	ORL   AX, BX
	SETEQ ret+40(FP)
	VZEROUPPER
	RET
