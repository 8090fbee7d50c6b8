/* A formula on integers and truths, such as the arithmetic on indices and masks, in int64. Every operand goes through
 * a temporary that holds the whole tile without gaps, so each operation is one plain loop. The grid is formula.h's. */
#ifndef NG_INTEGER_FORMULA_H
#define NG_INTEGER_FORMULA_H

#include "formula.h"

enum { INTEGER_TILE = 256 };

static inline struct tile integer_tile(const struct formula *formula)
{
    int64_t columns = smaller(formula->columns, INTEGER_TILE);
    return (struct tile){INTEGER_TILE / columns, columns};
}

static void plan_integer_formula(struct step *step)
{
    if (is_empty_formula(step))
        return;
    const struct formula *formula = &step->formula;
    cut_formula(step, integer_tile(formula), formula->instruction_count * LANES / 2);
    step->scratch_bytes = (formula->temporary_count + 1) * INTEGER_TILE * sizeof(int64_t);
}

/* Divisors are positive. As in NumPy, a shift by a count that is out of range shifts everything out. */
static void operate_on_integers(enum operation operation, int64_t *y, const int64_t *as, const int64_t *bs,
                                const int64_t *cs, int64_t count)
{
    switch (operation) {
#define MAPS(operation, expression)                        \
    case operation:                                        \
        _Pragma("GCC ivdep") for (int64_t i = 0; i < count; i++) { \
            const int64_t a = as[i], b = bs[i], c = cs[i]; \
            (void)b, (void)c;                              \
            y[i] = expression;                             \
        }                                                  \
        break;
        MAPS(NEGATIVE, -a)
        MAPS(ABSOLUTE, a < 0 ? -a : a)
        MAPS(SIGN, (a > 0) - (a < 0))
        MAPS(ADD, a + b)
        MAPS(SUBTRACT, a - b)
        MAPS(MULTIPLY, a * b)
        MAPS(DIVIDE, a / larger(b, 1))
        MAPS(FLOOR_DIVIDE, a / larger(b, 1) - (a % larger(b, 1) < 0))
        MAPS(MOD, a % larger(b, 1) + (a % larger(b, 1) < 0 ? b : 0))
        MAPS(MAXIMUM, larger(a, b))
        MAPS(MINIMUM, smaller(a, b))
        MAPS(LESS, a < b)
        MAPS(LESS_EQUAL, a <= b)
        MAPS(EQUAL, a == b)
        MAPS(NOT_EQUAL, a != b)
        MAPS(WHERE, a ? b : c)
        MAPS(BITWISE_NOT, ~a)
        MAPS(BITWISE_AND, a & b)
        MAPS(BITWISE_OR, a | b)
        MAPS(BITWISE_XOR, a ^ b)
        MAPS(LEFT_SHIFT, (uint64_t)b < 64 ? (int64_t)((uint64_t)a << (b & 63)) : 0)
        MAPS(RIGHT_SHIFT, a >> ((uint64_t)b < 64 ? b : 63))
#undef MAPS
    default: memmove(y, as, count * sizeof(int64_t));
    }
}

static void load_integer_tile(int64_t *to, const struct strided *operand, const char *first, struct tile tile)
{
    enum element element = operand->region.element;
    for (int64_t row = 0; row < tile.rows; row++, to += tile.columns) {
        const char *from = first + row * operand->region.pitch * element_bytes(element);
        widen_to_int64(element, to, from, operand->column_stride ? tile.columns : 1);
        for (int64_t column = 1, value = *to; !operand->column_stride && column < tile.columns; column++)
            to[column] = value;
    }
}

/* `corner` is where the tile lies. The temporary after the last is for narrowing. */
static void run_integer_tile(const struct formula *formula, void *const *buffers, const int64_t index[STACK_AXES],
                             struct block corner, int64_t (*temporaries)[INTEGER_TILE])
{
    const struct tile tile = {corner.rows, corner.columns};
    const int64_t count = tile.rows * tile.columns, first = formula->operand_count;
    for (int64_t i = 0; i < formula->instruction_count; i++) {
        const struct instruction *each = &formula->instructions[i];
        const int32_t *sources = each->sources;
        if (each->operation == STORE) {
            const struct strided *y = &formula->operands[each->target];
            for (int64_t row = 0; row < tile.rows; row++)
                narrow_int64(y->region.element, strided_cell(y, buffers, index, corner.row + row, corner.column),
                             temporaries[sources[0] - first] + row * tile.columns, tile.columns);
            continue;
        }
        int64_t *y = temporaries[each->target - first];
        if (each->operation == LOAD) {
            const struct strided *x = &formula->operands[sources[0]];
            load_integer_tile(y, x, strided_cell(x, buffers, index, corner.row, corner.column), tile);
        } else if (each->operation == NARROW) {
            narrow_int64(sources[1], temporaries[formula->temporary_count], temporaries[sources[0] - first], count);
            widen_to_int64(sources[1], y, temporaries[formula->temporary_count], count);
        } else if (each->operation == POSITION) {
            /* A tile of several rows has whole rows. */
            for (int64_t cell = 0; cell < count; cell++)
                y[cell] = (corner.layer * formula->rows + corner.row) * formula->columns + corner.column + cell;
        } else {
            operate_on_integers(each->operation, y, temporaries[sources[0] - first], temporaries[sources[1] - first],
                                temporaries[sources[2] - first], count);
        }
    }
}

/* Whether all it does is to copy dense rows. */
static inline bool only_copies(const struct formula *formula)
{
    const struct strided *operands = formula->operands;
    if (formula->operand_count != 2 || formula->instruction_count != 2 || formula->instructions[0].operation != LOAD)
        return false;
    return operands[0].column_stride && operands[0].region.element == operands[1].region.element;
}

static void run_integer_formula(const struct step *step, void *const *buffers, struct block block, void *scratch)
{
    const struct formula *formula = &step->formula;
    const struct tile full = integer_tile(formula);
    int64_t index[STACK_AXES], rows_end = block.row + block.rows, end = block.column + block.columns;
    stack_index(formula->stack, block.layer, index);
    if (only_copies(formula)) {
        for (int64_t row = block.row; row < rows_end; row++)
            memcpy(strided_cell(&formula->operands[1], buffers, index, row, block.column),
                   strided_cell(&formula->operands[0], buffers, index, row, block.column),
                   block.columns * element_bytes(formula->operands[0].region.element));
        return;
    }
    for (int64_t row = block.row; row < rows_end; row += full.rows)
        for (int64_t column = block.column; column < end; column += full.columns) {
            struct block corner = {block.layer, row, smaller(full.rows, rows_end - row), column,
                                   smaller(full.columns, end - column)};
            run_integer_tile(formula, buffers, index, corner, scratch);
        }
}

#endif
