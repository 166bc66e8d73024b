"""The validation tests of a store's whole ledger: `python -m regimecl.dashboard.ledger_tests STORE` pickles them.

On 500 assets they take longer than a visitor should wait. In a process of their own they slow no page meanwhile, and
the server never holds the ledger.
"""

import pickle
import subprocess
import sys
import threading

from regimecl.evaluation.backtesting.run import Run
from regimecl.store.store import Store
from regimecl.views.ledger import ledger_run

FEW_ASSETS = 25
"""So many are tested sooner than a process starts."""


def start_tests(store: Store, run: Run) -> threading.Thread:
    """Give the store's `run` its tests. If the process fails, the run makes them when asked, and meets the cause."""

    def test() -> None:
        done = subprocess.run([sys.executable, "-P", "-m", __name__, store.path], capture_output=True)
        if not done.returncode:
            run._validation = pickle.loads(done.stdout)

    thread = threading.Thread(target=test, daemon=True)
    thread.start()
    return thread


if __name__ == "__main__":
    pickle.dump(ledger_run(Store(sys.argv[1]))._validation, sys.stdout.buffer)
