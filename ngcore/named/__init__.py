"""The named builder: operands line up by axis name. `ngcore` exports it."""
