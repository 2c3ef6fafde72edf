//go:build !noasm

#include "go_asm.h"
#include "textflag.h"

DATA specials<>+0(SB)/4, $0x22222222
DATA specials<>+4(SB)/4, $0x5c5c5c5c
DATA specials<>+8(SB)/4, $0x20202020
GLOBL specials<>(SB), RODATA|NOPTR, $12

// Goes to done unless vector.Suits the text.
#define SUITS(base, size) \
	LEAL  -1(base)(size*1), AX \
	ANDL  $4095, AX            \
	CMPL  AX, $(4096-32)       \
	JAE   done                 \
	TESTQ size, size           \
	JZ    done

// func putMembersAVX2(room []byte, fields []value.Field) (members, size int)
TEXT ·putMembersAVX2(SB), NOSPLIT, $0-64
	MOVQ         room_base+0(FP), DI
	MOVQ         room_len+8(FP), R8
	LEAQ         -(32+6)(DI)(R8*1), R8 // less a block, and the punctuation
	MOVQ         fields_base+24(FP), R9
	XORL         R10, R10
	VPBROADCASTD specials<>+0(SB), Y4
	VPBROADCASTD specials<>+4(SB), Y5
	VPBROADCASTD specials<>+8(SB), Y6

member:
	CMPB  const_fieldKind(R9), $const_kindString
	JNE   done
	MOVQ  $const_newPlainKey, AX
	CMPQ  const_fieldDetail(R9), AX
	JNE   done
	MOVQ  (R9), R11
	MOVQ  8(R9), R12
	MOVQ  const_fieldText(R9), SI
	MOVL  const_fieldTextSize(R9), CX
	SUITS(R11, R12)
	SUITS(SI, CX)
	LEAQ  (DI)(R12*1), R13
	LEAQ  (R13)(CX*1), AX
	CMPQ  AX, R8
	JGT   done
	MOVW  $0x222c, (DI)
	XORL  DX, DX

key:
	VMOVDQU (R11)(DX*1), Y0
	VMOVDQU Y0, 2(DI)(DX*1)
	ADDQ    $32, DX
	CMPQ    DX, R12
	JB      key

	MOVL $0x223a22, 2(R13)
	XORL DX, DX
	XORL BX, BX
	XORL AX, AX

	// BX gathers the specials of all blocks but the last. As signed bytes, all beyond ASCII are below a space.
text:
	ORL       AX, BX
	VMOVDQU   (SI)(DX*1), Y0
	VMOVDQU   Y0, 5(R13)(DX*1)
	VPCMPEQB  Y0, Y4, Y1
	VPCMPEQB  Y0, Y5, Y2
	VPCMPGTB  Y0, Y6, Y3
	VPOR      Y1, Y2, Y1
	VPOR      Y1, Y3, Y1
	VPMOVMSKB Y1, AX
	ADDQ      $32, DX
	CMPQ      DX, CX
	JB        text

	LEAQ  6(R13)(CX*1), R13
	MOVB  $0x22, -1(R13)
	SUBL  CX, DX
	MOVL  DX, CX
	SHLQ  CX, AX
	ORL   AX, BX
	JZ    written
	TESTL $const_plainFlag, const_fieldKind(R9)
	JZ    done

written:
	MOVQ R13, DI
	ADDQ $const_fieldSize, R9
	INCQ R10
	CMPQ R10, fields_len+32(FP)
	JB   member

done:
	SUBQ room_base+0(FP), DI
	MOVQ R10, members+48(FP)
	MOVQ DI, size+56(FP)
	VZEROUPPER
	RET

// func firstMisfitAVX2(s string) int
TEXT ·firstMisfitAVX2(SB), NOSPLIT, $0-24
	MOVQ         s_base+0(FP), SI
	MOVQ         s_len+8(FP), CX
	VPBROADCASTD specials<>+0(SB), Y4
	VPBROADCASTD specials<>+4(SB), Y5
	VPBROADCASTD specials<>+8(SB), Y6
	XORL         DX, DX
	XORL         BX, BX // 1 if the last block ended in a backslash

block:
	VMOVDQU   (SI)(DX*1), Y0
	VPCMPEQB  Y0, Y4, Y1
	VPCMPEQB  Y0, Y5, Y2
	VPCMPGTB  Y0, Y6, Y3
	VPMOVMSKB Y1, AX
	VPMOVMSKB Y2, R8
	VPMOVMSKB Y3, R9
	LEAQ      (BX)(R8*2), BX
	XORL      BX, AX
	ORL       R9, AX
	JNZ       found
	SHRQ      $32, BX
	ADDQ      $32, DX
	CMPQ      DX, CX
	JB        block

found:
	TZCNTL AX, AX
	ADDQ   DX, AX
	MOVQ   AX, ret+16(FP)
	VZEROUPPER
	RET
