"""Commands as this system's shell reads them."""

import re
import shlex
import sys


def command_line(*words: object) -> str:
    """The words, quoted so that they can be pasted into a shell."""
    return " ".join(map(_for_cmd if sys.platform == "win32" else shlex.quote, map(str, words)))


def _for_cmd(word: str) -> str:
    """cmd.exe knows no single quotes, and drops the caret of a bare ^GSPC, which `list2cmdline` leaves bare."""
    if re.fullmatch(r"[\w.:/\\+-]+", word):
        return word
    return '"' + re.sub(r'(\\*)("|$)', lambda found: 2 * (found[1] + found[2]), word) + '"'
