"""The version 1 format, which BrainScript and NDL write."""
