//go:build !purego

#include "textflag.h"

// func Prefetch(memory []byte)
TEXT ·Prefetch(SB), NOSPLIT, $0-24
	MOVQ memory_base+0(FP), AX
	MOVQ memory_len+8(FP), BX
	ADDQ AX, BX
	JMP  test

line:
	PREFETCHT0 (AX)
	ADDQ       $64, AX

test:
	CMPQ AX, BX
	JB   line
	RET
