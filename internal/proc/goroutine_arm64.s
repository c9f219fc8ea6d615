//go:build !purego

#include "textflag.h"

// func wordOfG(offset uintptr) int64
TEXT ·wordOfG(SB), NOSPLIT, $0-16
	MOVD offset+0(FP), R1
	MOVD (g)(R1), R0
	MOVD R0, ret+8(FP)
	RET
