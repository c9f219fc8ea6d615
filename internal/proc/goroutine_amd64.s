//go:build !purego

#include "textflag.h"

// func wordOfG(offset uintptr) int64
TEXT ·wordOfG(SB), NOSPLIT, $0-16
	MOVQ (TLS), AX
	MOVQ offset+0(FP), BX
	MOVQ (AX)(BX*1), AX
	MOVQ AX, ret+8(FP)
	RET
