#!/usr/bin/env python3
"""Emits each word with a count of one, after the prefix given as an argument, if any."""

import sys

prefix = "".join(sys.argv[1:]).encode()
write = sys.stdout.buffer.write
lines = 0
for line in sys.stdin.buffer:
    lines += 1
    for word in line.split():
        write(prefix + word + b"\t1\n")
print(f"reporter:counter:Words,Lines,{lines}", file=sys.stderr)
