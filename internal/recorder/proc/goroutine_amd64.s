//go:build !purego

#include "textflag.h"

// func wordOfG(offset uintptr) int64
TEXT ·wordOfG(SB), NOSPLIT, $0-16
	MOVQ (TLS), AX
	MOVQ offset+0(FP), BX
	MOVQ (AX)(BX*1), AX
	MOVQ AX, ret+8(FP)
	RET

// func Goroutine() int64
TEXT ·Goroutine(SB), NOSPLIT, $0-8
	MOVQ  ·idOffset(SB), BX
	TESTQ BX, BX
	JZ    parse
	MOVQ  (TLS), AX
	MOVQ  (AX)(BX*1), AX
	MOVQ  AX, ret+0(FP)
	RET

parse:
	JMP ·parseGoroutine(SB)
