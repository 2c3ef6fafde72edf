//go:build !noasm

#include "go_asm.h"
#include "textflag.h"

DATA columns<>+0(SB)/8, $0x8040201008040201
DATA columns<>+8(SB)/8, $0
DATA columns<>+16(SB)/4, $0x0f0f0f0f
GLOBL columns<>(SB), RODATA|NOPTR, $20

#define LOAD_SET(set) \
	VBROADCASTI128 Set_rows(set), Y4    \
	VBROADCASTI128 columns<>+0(SB), Y5  \
	VPBROADCASTD   columns<>+16(SB), Y6 \
	VPXOR          Y7, Y7, Y7           \
	MOVL           Set_flip(set), R8

// Sets AX to the members among the 32 bytes at addr. A shuffle gives 0 for a byte beyond ASCII.
#define MEMBERS(addr) \
	VMOVDQU   addr, Y0   \
	VPSRLW    $4, Y0, Y1 \
	VPAND     Y6, Y1, Y1 \
	VPSHUFB   Y0, Y4, Y0 \
	VPSHUFB   Y1, Y5, Y1 \
	VPAND     Y0, Y1, Y0 \
	VPCMPEQB  Y0, Y7, Y0 \
	VPMOVMSKB Y0, AX     \
	XORL      R8, AX

// func indexAVX2(s *Set, text string) int
TEXT ·indexAVX2(SB), NOSPLIT, $0-32
	MOVQ s+0(FP), BX
	MOVQ text_base+8(FP), SI
	MOVQ text_len+16(FP), CX
	LOAD_SET(BX)
	XORL DX, DX

block:
	MEMBERS((SI)(DX*1))
	JNZ  found
	ADDQ $32, DX
	CMPQ DX, CX
	JB   block

found:
	TZCNTL  AX, AX
	ADDQ    DX, AX
	CMPQ    AX, CX
	CMOVQHI CX, AX
	MOVQ    AX, ret+24(FP)
	VZEROUPPER
	RET

// func markAVX2(s *Set, marks *byte, text string)
TEXT ·markAVX2(SB), NOSPLIT, $0-32
	MOVQ s+0(FP), BX
	MOVQ marks+8(FP), DI
	MOVQ text_base+16(FP), SI
	MOVQ text_len+24(FP), CX
	LOAD_SET(BX)
	JMP  next

block:
	PREFETCHT0 1024(SI)
	MEMBERS((SI))
	MOVL AX, (DI)
	ADDQ $32, SI
	ADDQ $4, DI
	SUBQ $32, CX

next:
	CMPQ CX, $32
	JAE  block

	MEMBERS((SI))
	BTSQ CX, AX
	MOVQ AX, (DI)
	VZEROUPPER
	RET

// Stores the position of the lowest bit of AX, whether or not there is one, and clears it.
#define TAKE(to) \
	TZCNTQ AX, R9  \
	ADDL   DX, R9  \
	MOVW   R9, to  \
	BLSRQ  AX, AX

// func findAVX2(p *Positions, data *byte, size int, c byte) int, for a multiple of 64 bytes
TEXT ·findAVX2(SB), NOSPLIT, $0-40
	MOVQ         p+0(FP), DI
	MOVQ         data+8(FP), SI
	MOVQ         size+16(FP), CX
	MOVBLZX      c+24(FP), AX
	VMOVD        AX, X4
	VPBROADCASTB X4, Y4
	XORL         DX, DX
	XORL         BX, BX

blocks:
	PREFETCHT0 2048(SI)(DX*1)
	VPCMPEQB  (SI)(DX*1), Y4, Y0
	VPCMPEQB  32(SI)(DX*1), Y4, Y1
	VPMOVMSKB Y0, AX
	VPMOVMSKB Y1, R8
	SHLQ      $32, R8
	ORQ       R8, AX
	POPCNTQ   AX, R8
	LEAQ      (DI)(BX*2), R10
	ADDQ      R8, BX
	TAKE((R10))
	JZ        done

more:
	TAKE(2(R10))
	TAKE(4(R10))
	TAKE(6(R10))
	LEAQ 6(R10), R10
	JNZ  more

done:
	ADDQ $64, DX
	CMPQ DX, CX
	JB   blocks
	MOVQ BX, ret+32(FP)
	VZEROUPPER
	RET
