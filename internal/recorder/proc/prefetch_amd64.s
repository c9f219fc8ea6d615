//go:build !purego

#include "textflag.h"

// func prefetch(start unsafe.Pointer, size uintptr)
TEXT ·prefetch(SB), NOSPLIT, $0-16
	MOVQ start+0(FP), AX
	MOVQ size+8(FP), BX
	ADDQ AX, BX
	JMP  test

line:
	PREFETCHT0 (AX)
	ADDQ       $64, AX

test:
	CMPQ AX, BX
	JB   line
	RET
