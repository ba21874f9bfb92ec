"""`steadyhand eval run` in a terminal of its own, with an operator at the keys."""

import fcntl
import os
import select
import struct
import subprocess
import sys
import termios
import time

from tests.helpers import PATIENCE_S


class Terminal:
    def __init__(self, *arguments):
        self.output, self._seen = b"", 0
        self._ours, theirs = os.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        self.process = subprocess.Popen(
            [sys.executable, "-m", "steadyhand", "eval", "run", *map(str, arguments)],
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            env={**os.environ, "TERM": "xterm-256color", "COLUMNS": "80", "LINES": "24"},
            start_new_session=True,
        )
        os.close(theirs)

    @property
    def text(self):
        return self.output.decode(errors="replace")

    def expect(self, *texts):
        """Wait for one of `texts` to be drawn after whatever was last waited for, and return it."""
        deadline = time.monotonic() + PATIENCE_S
        while True:
            for text in texts:
                if (found := self.output.find(text.encode(), self._seen)) >= 0:
                    self._seen = found + len(text.encode())
                    return text
            alive = self.read(1.0) and time.monotonic() < deadline
            assert alive, f"no {texts} in:\n{self.text[-3000:]}"

    def read(self, wait_s):
        """Take what has been drawn, and say whether the terminal is still open."""
        if not select.select([self._ours], [], [], wait_s)[0]:
            return True
        try:
            chunk = os.read(self._ours, 1 << 16)
        except OSError:
            return False
        self.output += chunk
        return bool(chunk)

    def press(self, keys):
        os.write(self._ours, keys.encode())

    def wait(self):
        while self.read(0.2) and self.process.poll() is None:
            pass
        return self.process.wait(PATIENCE_S)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._ours)
