"""Tables in files, read and written a block of rows at a time. Nothing here knows of models.

Arrow parses and converts. It guesses nothing, and so refuses where a sniffer would drop a row or split a number. What a
file leaves unsaid is worked out in `dialect`, `numbers` and `totals`, which stop where two readings are possible.
Only `options` and `decoding` can be imported without Arrow.
"""
