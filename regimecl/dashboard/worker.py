"""The process of a `Job`. It reads a pickled call on standard input, and pickles reports to standard output."""

import os
import pickle
import signal
import sys

from regimecl.errors import RegimeclError


def main() -> None:
    # Only reports may reach the dashboard's pipe. Once the dashboard has gone, the next report ends this process.
    pipe = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # unwinds, so that no draft folder is left

    def report(**facts: object) -> None:
        pickle.dump(facts, pipe)
        pipe.flush()

    task, arguments = pickle.load(sys.stdin.buffer)
    try:
        report(result=task(*arguments, lambda stage, fraction: report(stage=stage, fraction=fraction)))
    except RegimeclError as error:
        report(error=str(error))


if __name__ == "__main__":
    main()
