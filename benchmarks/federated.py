"""Simulate a federation, and print its time, its memory and its results per desk.

    python benchmarks/federated.py [--desk NAME=SOURCE]... [--since NAME=DATE] [--start DATE] [--config FILE.toml]

With no desk it is the sample by sector. `--since` drops one desk's earlier prices, so that it never saw them.
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

from usage import peak_megabytes


def main() -> None:
    began = time.perf_counter()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--desk", action="append", default=[])
    parser.add_argument("--since", action="append", default=[])
    parser.add_argument("--start")
    parser.add_argument("--config")
    parser.add_argument("--out", help="keep the run folder here")
    given = parser.parse_args()

    from regimecl.federated.backtest import federate
    from regimecl.federated.roster import read_desks
    from regimecl.settings import load_settings
    from regimecl.views.added.federation import ALL, over_alone, rounds_needed, sections

    sources: dict[str, list[str]] = {}
    for name, _, source in (entry.partition("=") for entry in given.desk):
        sources.setdefault(name, []).append(source)
    settings = load_settings(given.config, start=given.start)
    desks = read_desks(sources or None, settings)
    for name, _, day in (entry.partition("=") for entry in given.since):
        desks[name] = desks[name][desks[name]["date"] >= day].reset_index(drop=True)

    run = federate(desks, config=settings)
    with tempfile.TemporaryDirectory() as folder:
        run.save(given.out or Path(folder) / "run")
    seconds = time.perf_counter() - began
    own, workers = resource.getrusage(resource.RUSAGE_SELF), resource.getrusage(resource.RUSAGE_CHILDREN)
    megabytes = peak_megabytes(own)
    cpu = sum(usage.ru_utime + usage.ru_stime for usage in (own, workers))

    print(f"{run.headline_horizon}-day QLIKE over that of the desk alone")
    print(over_alone(run.extras["federation_desks"]).round(3).to_string(index=False), end="\n\n")
    print(run.summary().filter(regex=r"^(qlike_\d+d_ratio|fz0_difference)$").round(3).to_string(), end="\n\n")
    if "federation_rounds" in run.extras:
        rounds = rounds_needed(run.extras["federation_rounds"])
        print(rounds[rounds["desk"] == ALL].drop(columns="desk").to_string(index=False, na_rep="-"), end="\n\n")
    print(*(section.answer for section in sections(run.extras)), sep="\n")
    print(f"{seconds:.0f} s ({cpu:.0f} s of CPU) and {megabytes:,.0f} MB")


if __name__ == "__main__":
    main()
