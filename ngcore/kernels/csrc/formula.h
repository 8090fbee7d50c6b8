/* A list of element-wise operations and reductions along rows, done for one small tile at a time so that the
 * values in between stay in the first-level cache. Softmax, the norms, GELU and a recurrent cell's gates are all
 * such lists. It computes in float32, and operands of other types are converted by LOAD and STORE.
 * The grid has a layer for each matrix of the stack. */
#ifndef NG_FORMULA_H
#define NG_FORMULA_H

#include "grid.h"
#include "sequences.h"

enum {
    /* Long enough to hide the cost of choosing each operation, while six such tiles fit in 32 KiB. */
    FORMULA_TILE_FLOATS = 1024,
    /* Enough independent sums to hide the latency of an addition. */
    ROW_VECTORS = 4,
    /* A row's sum is built from subtotals, which keeps a long row's rounding error small. */
    SUBTOTAL_FLOATS = 16 * ROW_VECTORS * LANES,
};

static inline bool reduces(const struct formula *formula)
{
    for (int64_t i = 0; i < formula->instruction_count; i++)
        if (formula->instructions[i].operation >= ROW_SUM)
            return true;
    return false;
}

static inline struct tile formula_tile(const struct formula *formula)
{
    int64_t columns = formula->columns;
    if (columns > FORMULA_TILE_FLOATS && !reduces(formula))
        columns = even_piece(columns, FORMULA_TILE_FLOATS, SPAN);
    return (struct tile){larger(FORMULA_TILE_FLOATS / round_up(columns, LANES), 1), columns};
}

static inline int64_t places_bytes(const struct formula *formula)
{
    return (formula->operand_count + formula->temporary_count) * sizeof(struct place);
}

static inline int64_t temporary_bytes(struct tile tile)
{
    return scratch_size(tile.rows * round_up(tile.columns, LANES) * sizeof(float));
}

/* Sets the step's table, and gives it no tasks if it has no elements. */
static inline bool is_empty_formula(struct step *step)
{
    struct formula *formula = &step->formula;
    formula->operands = step_table(step);
    step->grid = whole_grid(0, 1, 1);
    return !stack_height(formula->stack) || !formula->rows || !formula->columns;
}

/* `cycles` is for one vector. */
static inline void cut_formula(struct step *step, struct tile tile, int64_t cycles)
{
    const struct formula *formula = &step->formula;
    int64_t layers = stack_height(formula->stack);
    int64_t tasks = share_work(step, (double)layers * formula->rows * divide_up(formula->columns, LANES) * cycles);
    step->grid = whole_grid(layers, formula->rows, formula->columns);
    split_rows(&step->grid, tasks, tile.rows);
    split_columns(&step->grid, tasks, tile.columns);
}

static void plan_formula(struct step *step)
{
    if (is_empty_formula(step))
        return;
    const struct formula *formula = &step->formula;
    int64_t cycles = 0;
    for (int64_t i = 0; i < formula->instruction_count; i++) {
        const struct instruction *each = &formula->instructions[i];
        if (!each->narrow || each->operation >= ROW_SUM)
            cycles += each->operation >= SQRT && each->operation <= ERF ? 12 : 2;
    }
    struct tile tile = formula_tile(formula);
    cut_formula(step, tile, cycles);
    /* The one more is for narrowing. */
    step->scratch_bytes = scratch_size(places_bytes(formula)) + (formula->temporary_count + 1) * temporary_bytes(tile);
}

TEMPLATE void map_tile(enum operation operation, int arity, struct place y, const struct place x[], struct tile tile)
{
    for (int64_t row = 0; row < tile.rows; row++) {
        /* An operand that is constant along the row is read from a full vector that never moves on. */
        vector constants[3], values[3] = {0};
        const float *from[3];
        int64_t step[3];
        UNROLLED for (int i = 0; i < arity; i++) {
            from[i] = x[i].first + row * x[i].pitch;
            step[i] = x[i].column_stride * LANES;
            constants[i] = splat(*from[i]);
            from[i] = step[i] ? from[i] : (const float *)&constants[i];
        }
        float *to = y.first + row * y.pitch;
        int64_t left = tile.columns;
        _Pragma("GCC unroll 2") for (; left >= LANES; left -= LANES, to += LANES) {
            UNROLLED for (int i = 0; i < arity; from[i] += step[i], i++)
                values[i] = load(from[i]);
            store(to, operate(operation, values[0], values[1], values[2]));
        }
        if (left) {
            UNROLLED for (int i = 0; i < arity; i++)
                values[i] = step[i] ? load_first(from[i], left) : constants[i];
            store_first(to, operate(operation, values[0], values[1], values[2]), left);
        }
    }
}

TEMPLATE vector combine(enum operation operation, vector a, vector b) { return operate(operation, a, b, b); }

/* By ADD, MAXIMUM or MINIMUM. */
TEMPLATE vector reduce_run(enum operation by, const float *x, int64_t count)
{
    const vector neutral = splat(by == ADD ? 0 : by == MAXIMUM ? -INFINITY : INFINITY);
    vector partial[ROW_VECTORS] = {neutral, neutral, neutral, neutral};
    for (; count >= ROW_VECTORS * LANES; count -= ROW_VECTORS * LANES, x += ROW_VECTORS * LANES)
        UNROLLED for (int v = 0; v < ROW_VECTORS; v++)
            partial[v] = combine(by, partial[v], load(x + v * LANES));
    for (; count >= LANES; count -= LANES, x += LANES)
        partial[0] = combine(by, partial[0], load(x));
    if (count)
        partial[1] = combine(by, partial[1], choose(lanes_below(count), load_first(x, count), neutral));
    return combine(by, combine(by, partial[0], partial[1]), combine(by, partial[2], partial[3]));
}

static void sum_rows(struct place y, struct place x, struct tile tile, int64_t divisor)
{
    for (int64_t row = 0; row < tile.rows; row++) {
        double total = 0;
        for (int64_t start = 0; start < tile.columns; start += SUBTOTAL_FLOATS) {
            int64_t count = smaller(SUBTOTAL_FLOATS, tile.columns - start);
            total += sum_of_lanes(reduce_run(ADD, x.first + row * x.pitch + start, count));
        }
        y.first[row * y.pitch] = (float)(total / (double)divisor);
    }
}

TEMPLATE void find_extremes(enum operation by, struct place y, struct place x, struct tile tile)
{
    for (int64_t row = 0; row < tile.rows; row++) {
        vector lanes = reduce_run(by, x.first + row * x.pitch, tile.columns);
        UNROLLED for (int half = LANES / 2; half > 0; half /= 2)
            lanes = combine(by, lanes, exchanged(lanes, half));
        y.first[row * y.pitch] = lanes[0];
    }
}

/* NARROW is for types of at most four bytes, which fit in `spare`. */
static void convert_tile(enum operation operation, enum element element, struct place y, struct place x,
                         int64_t column, struct tile tile, void *spare)
{
    for (int64_t row = 0; row < tile.rows; row++) {
        void *elements = operation == NARROW ? spare : typed_cell(operation == LOAD ? x : y, element, row, column);
        if (operation != LOAD)
            narrow_floats(element, elements, typed_cell(x, FLOAT32, row, column), tile.columns);
        if (operation != STORE)
            widen_to_floats(element, typed_cell(y, FLOAT32, row, column), elements, tile.columns);
    }
}

static inline struct place from_column(struct place place, int64_t column)
{
    place.first += column * place.column_stride;
    return place;
}

/* On the tile's columns from `column` on. */
static void run_instruction(const struct formula *formula, const struct instruction *instruction,
                            const struct place places[], int64_t column, struct tile whole, void *spare)
{
    const int32_t *sources = instruction->sources;
    const struct tile tile = {whole.rows, instruction->narrow ? 1 : whole.columns - column};
    if (instruction->operation <= NARROW)
        return convert_tile(instruction->operation, converted_element(formula, instruction),
                            places[instruction->target], places[sources[0]], column, tile, spare);
    const struct place y = from_column(places[instruction->target], column);
    const struct place x[3] = {from_column(places[sources[0]], column), from_column(places[sources[1]], column),
                               from_column(places[sources[2]], column)};
    switch ((enum operation)instruction->operation) {
#define MAPS(operation, arity) case operation: map_tile(operation, arity, y, x, tile); break;
        MAPS(COPY, 1) MAPS(NEGATIVE, 1) MAPS(ABSOLUTE, 1) MAPS(SIGN, 1)
        MAPS(RINT, 1) MAPS(FLOOR, 1) MAPS(CEIL, 1) MAPS(SQRT, 1)
        MAPS(EXP, 1) MAPS(LOG, 1) MAPS(SIN, 1) MAPS(COS, 1) MAPS(TANH, 1) MAPS(SIGMOID, 1) MAPS(ERF, 1)
        MAPS(ADD, 2) MAPS(SUBTRACT, 2) MAPS(MULTIPLY, 2) MAPS(DIVIDE, 2) MAPS(MAXIMUM, 2) MAPS(MINIMUM, 2)
        MAPS(LESS, 2) MAPS(LESS_EQUAL, 2) MAPS(EQUAL, 2) MAPS(NOT_EQUAL, 2) MAPS(WHERE, 3)
#undef MAPS
    case ROW_SUM: sum_rows(y, x[0], whole, 1); break;
    case ROW_MEAN: sum_rows(y, x[0], whole, whole.columns); break;
    case ROW_MAX: find_extremes(MAXIMUM, y, x[0], whole); break;
    case ROW_MIN: find_extremes(MINIMUM, y, x[0], whole); break;
    default: break;
    }
}

static void run_tile(const struct formula *formula, const struct place places[], struct tile tile, void *spare)
{
    const struct instruction *first = formula->instructions, *last = first + formula->instruction_count, *end;
    for (; first < last; first = end) {
        for (end = first + 1; end < last && end->follows;)
            end++;
        int64_t done = end - first > 1 ? tile.columns - tile.columns % SPAN : 0;
        if (done)
            run_sequence(formula, first, end, places, (struct tile){tile.rows, done});
        for (; done < tile.columns && first < end; first++)
            run_instruction(formula, first, places, done, tile, spare);
    }
}

static void run_formula(const struct step *step, void *const *buffers, struct block block, void *scratch)
{
    const struct formula *formula = &step->formula;
    const struct tile full = formula_tile(formula);
    struct place *places = scratch_take(&scratch, places_bytes(formula));
    for (int64_t i = 0; i < formula->temporary_count; i++)
        places[formula->operand_count + i] =
            (struct place){scratch_take(&scratch, temporary_bytes(full)), round_up(full.columns, LANES), 1};
    /* A temporary is narrow either always or never. */
    for (int64_t i = 0; i < formula->instruction_count; i++)
        places[formula->instructions[i].target].column_stride = !formula->instructions[i].narrow;

    int64_t index[STACK_AXES];
    stack_index(formula->stack, block.layer, index);
    for (int64_t row = block.row, rows_end = row + block.rows; row < rows_end; row += full.rows)
        for (int64_t column = block.column, end = column + block.columns; column < end; column += full.columns) {
            for (int64_t i = 0; i < formula->operand_count; i++) {
                const struct strided *operand = &formula->operands[i];
                float *first = strided_cell(operand, buffers, index, row, column);
                places[i] = (struct place){first, operand->region.pitch, operand->column_stride};
            }
            struct tile tile = {smaller(full.rows, rows_end - row), smaller(full.columns, end - column)};
            run_tile(formula, places, tile, scratch);
        }
}

#endif
