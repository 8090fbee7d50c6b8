"""Jobs of many items, run a batch at a time.

    inputs ─ finding ─ portions ─ items ─ scoring ─ ranking ─ journal ─ arrays or result table

A `Job` is plain data, and a `Worker` turns any one of its batches into an `Outcome` that depends on no other batch.
That is why a job can be resumed, or spread over Ray's workers, and still give the same bytes.
"""
