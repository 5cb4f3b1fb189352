"""Runs a command under a pseudo-terminal as mrjob does, and prints what mrjob's parser finds.

Usage: read_log.py COLUMNS COMMAND...
"""

import fcntl
import json
import os
import pty
import struct
import sys
import termios

from mrjob.logs.step import _interpret_hadoop_jar_command_stderr

pid, terminal = pty.fork()
if pid == 0:
    fcntl.ioctl(2, termios.TIOCSWINSZ, struct.pack("HHHH", 0, int(sys.argv[1]), 0, 0))
    os.execv(sys.argv[2], sys.argv[2:])

lines = []
try:
    lines.extend(os.fdopen(terminal, "rb"))
except OSError:  # How Linux ends a terminal's output.
    pass
found = _interpret_hadoop_jar_command_stderr(iter(lines))
found["drew"] = b"\x1b[" in b"".join(lines)
print(json.dumps(found))
