/* Products of integers for both widths of x86, whose intrinsics X86(name) names. */
#ifndef NG_X86_INTEGERS_H
#define NG_X86_INTEGERS_H

#include "lanes.h"

enum { SIGNED_DOTS = false };

TEMPLATE integers add_dots(enum dots dots, integers sum, integers codes, integers weights)
{
    x86_integers x = (x86_integers)codes, w = (x86_integers)weights;
#ifdef ADD_FUSED_DOTS
    if (dots == DOTS_FUSED) {
        ADD_FUSED_DOTS(sum, x, w);
        return sum;
    }
#endif
    if (dots == DOTS_SHORT) {
        sum += (integers)X86(madd_epi16)(X86(maddubs_epi16)(x, w), X86(set1_epi16)(1));
    } else {
        /* The even bytes and the odd ones, each widened to 16 bits. */
        sum += (integers)X86(madd_epi16)(x & X86(set1_epi16)(255), X86(srai_epi16)(X86(slli_epi16)(w, 8), 8));
        sum += (integers)X86(madd_epi16)(X86(srli_epi16)(x, 8), X86(srai_epi16)(w, 8));
    }
    /* Keeps gcc from regrouping the additions, for which it has no registers. */
    __asm__ volatile("" : "+v"(sum));
    return sum;
}

/* Only the even lanes can be multiplied out to 64 bits, so the odd ones are moved there and back. */
TEMPLATE integers high_product(integers a, integers b)
{
    typedef uint64_t pairs __attribute__((vector_size(sizeof(vector))));
    pairs even = (pairs)X86(mul_epi32)((x86_integers)a, (x86_integers)b) + (1 << 30);
    pairs odd = (pairs)X86(mul_epi32)((x86_integers)((pairs)a >> 32), (x86_integers)((pairs)b >> 32)) + (1 << 30);
    return (integers)choose((lane_numbers() & 1) != 0, (vector)(odd << 1), (vector)(even >> 31));
}

#endif
