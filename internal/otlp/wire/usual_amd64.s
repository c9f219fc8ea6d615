//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// COPY copies a text to OUT. It leaves the text's first and last word in AX and DX, as
// KeyFilter.Add has them, and ORs all its bytes into SEEN and X0. The rest are its labels.
#define COPY(from, length, blocks, few, bytes, store) \
	CMPQ  length, $8                 \
	JB    few                        \
	MOVQ  (from), AX                 \
	MOVQ  -8(from)(length*1), DX     \
	MOVQ  DX, -8(OUT)(length*1)      \
	MOVQ  length, CX                 \
	SUBQ  $16, CX                    \
	JLE   store                      \
blocks:                                  \
	MOVOU (from)(CX*1), X1           \
	MOVOU X1, (OUT)(CX*1)            \
	POR   X1, X0                     \
	SUBQ  $16, CX                    \
	JG    blocks                     \
	MOVOU (from), X1                 \
	MOVOU X1, (OUT)                  \
	POR   X1, X0                     \
	JMP   store                      \
few:                                     \
	XORL  AX, AX                     \
	MOVQ  length, CX                 \
bytes:                                   \
	MOVQ  AX, DX                     \
	DECQ  CX                         \
	JL    store                      \
	SHLQ  $8, AX                     \
	MOVB  (from)(CX*1), AL           \
	JMP   bytes                      \
store:                                   \
	MOVQ  AX, (OUT)                  \
	ORQ   AX, SEEN                   \
	ORQ   DX, SEEN                   \
	ADDQ  length, OUT

// HEAD stores a tag, and a length of one or two bytes that is in AX, and moves "at" past them.
#define HEAD(at, tag, end) \
	MOVB $tag, (at)   \
	MOVB AL, 1(at)    \
	ADDQ $2, at       \
	SHRQ $7, AX       \
	JZ   end          \
	ORB  $0x80, -1(at) \
	MOVB AL, (at)     \
	INCQ at           \
end:

// PAIR is the attribute at hand, and START is where its field begins. OUT moves through that.
#define PAIR SI
#define START DI
#define OUT BX
#define TEXTAT R8
#define KEYLEN R9
#define TEXTLEN R10
#define SEEN R11
#define HASH R12
#define TAKEN R13

// func putUsual(b []byte, attrs []attribute.KeyValue, keys *KeyFilter, maxText uint, maxSize int) (size, taken int)
TEXT ·putUsual(SB), NOSPLIT, $0-88
	MOVQ b_base+0(FP), START
	ADDQ b_len+8(FP), START
	MOVQ attrs_base+24(FP), PAIR
	XORL TAKEN, TAKEN
	XORL SEEN, SEEN
	PXOR X0, X0

next:
	CMPQ TAKEN, attrs_len+32(FP)
	JGE  done

	// Are the key and the text short, and is there room?
	MOVQ (keyValue_key+8)(PAIR), KEYLEN
	MOVQ (keyValue_text+8)(PAIR), TEXTLEN
	LEAQ -1(KEYLEN), AX
	CMPQ AX, $const_maxShortKey
	JAE  done
	CMPQ TEXTLEN, maxText+56(FP)
	JA   done
	LEAQ (KEYLEN)(TEXTLEN*1), CX
	LEAQ (START)(CX*1), AX
	SUBQ b_base+0(FP), AX
	CMPQ AX, maxSize+64(FP)
	JG   done

	// The field's own head comes last. Leave it two bytes, or three for a long pair.
	LEAQ 2(START), OUT
	CMPQ CX, $(0x80-6)
	JB   key
	INCQ OUT

key:
	MOVB $const_pairKey, (OUT)
	MOVB KEYLEN, 1(OUT)
	ADDQ $2, OUT
	MOVQ keyValue_key(PAIR), TEXTAT
	COPY(TEXTAT, KEYLEN, keyBlocks, keyFew, keyBytes, keyStore)

	// This is the hash of KeyFilter.Add.
	LEAQ  1(KEYLEN)(KEYLEN*1), CX
	ROLQ  CX, AX
	ADDQ  DX, AX
	MOVQ  $const_keyMixer, HASH
	IMULQ AX, HASH

	CMPQ keyValue_kind(PAIR), $const_kindText
	JNE  number

	// The value holds the text and its head, which takes a third byte from 128 on.
	CMPQ TEXTLEN, $0x80
	LEAQ 3(TEXTLEN), AX
	SBBQ $0, AX
	HEAD(OUT, const_pairValue, valueHead)
	MOVQ TEXTLEN, AX
	HEAD(OUT, const_ValueString, textHead)
	MOVQ keyValue_text(PAIR), TEXTAT
	COPY(TEXTAT, TEXTLEN, textBlocks, textFew, textBytes, textStore)
	JMP  check

number:
	CMPQ keyValue_kind(PAIR), $const_kindInt
	JNE  done
	MOVQ keyValue_number(PAIR), AX
	MOVL $1, CX

digit:
	// A varint has seven bits a byte, and the high bit set in all but the last.
	INCQ CX
	MOVL AX, DX
	ORB  $0x80, DX
	MOVB DX, 1(OUT)(CX*1)
	SHRQ $7, AX
	JNZ  digit
	ANDB $0x7f, DX
	MOVB DX, 1(OUT)(CX*1)
	MOVB $const_pairValue, (OUT)
	MOVB CX, 1(OUT)
	MOVB $const_ValueInt, 2(OUT)
	LEAQ 2(OUT)(CX*1), OUT

check:
	// Was all of it ASCII?
	MOVQ     SEEN, X1
	POR      X1, X0
	PMOVMSKB X0, AX
	TESTL    AX, AX
	JNZ      done

	// Is the key new? Then add its two bits to the filter.
	MOVQ HASH, AX
	SHRQ $61, AX
	MOVQ keys+48(FP), CX
	LEAQ (CX)(AX*8), CX
	MOVQ (CX), DX
	SHRQ $49, HASH
	BTSQ HASH, DX
	SHRQ $6, HASH
	BTSQ HASH, DX
	CMPQ DX, (CX)
	JE   done
	MOVQ DX, (CX)

	// The field's length is what follows its head.
	LEAQ -2(OUT), AX
	SUBQ START, AX
	CMPQ AX, $0x80
	JB   head
	DECQ AX

head:
	HEAD(START, const_SpanAttribute, fieldHead)
	MOVQ OUT, START
	ADDQ $keyValue__size, PAIR
	INCQ TAKEN
	JMP  next

done:
	SUBQ b_base+0(FP), START
	MOVQ START, size+72(FP)
	MOVQ TAKEN, taken+80(FP)
	RET
