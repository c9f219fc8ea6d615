//go:build !purego

#include "textflag.h"

// func wordOfG(offset uintptr) int64
TEXT ·wordOfG(SB), NOSPLIT, $0-16
	MOVD offset+0(FP), R1
	MOVD (g)(R1), R0
	MOVD R0, ret+8(FP)
	RET

// func Goroutine() int64
TEXT ·Goroutine(SB), NOSPLIT, $0-8
	MOVD ·idOffset(SB), R1
	CBZ  R1, parse
	MOVD (g)(R1), R0
	MOVD R0, ret+0(FP)
	RET

parse:
	JMP ·parseGoroutine(SB)
