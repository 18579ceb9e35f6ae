"""Time k-NN against scikit-learn, faiss, pykdtree and SciPy: stored table in, Arrow table out.

Each run fits, builds its index, searches and votes. Nothing is kept from the run before.
"""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import harness
import numpy as np
import psutil
import pyarrow as pa
import search_peers
from search_cases import CASES, Case

import knnsql
from knnsql.udfs.nearest import memo

CHECKED_QUERIES = 1000


def ours(db: knnsql.Database, case: Case) -> pa.Table:
    model = db.fit("train", target="outcome", **case.options)
    ask = model.neighbors if case.question == "neighbors" else model.predict
    return ask(None if case.question == "leave-one-out" else "queries").to_arrow_table()


def check_agreement(db: knnsql.Database, case: Case, race: harness.Race) -> None:
    """Peers break ties by row order and most compute in float32, so it is the distances that must agree."""
    model = db.fit("train", target="outcome", **case.options)
    asked = None if case.question == "leave-one-out" else db.con.table("queries").limit(CHECKED_QUERIES)
    found = (
        model.neighbors(asked).fetchnumpy()["neighbor_distance"].reshape(-1, case.options.get("k", 5))[:CHECKED_QUERIES]
    )
    for peer in case.peers:
        theirs = race.results[peer]
        np.testing.assert_allclose(found, theirs.distances[:CHECKED_QUERIES], rtol=1e-3, atol=3e-3, err_msg=peer)
        assert len(theirs.table) == len(race.results[harness.OURS])


def fit_and_answer(name: str, data: Path | None, threads: int) -> float:
    """The most memory in MB that the work added to a process that already held the tables."""
    [case] = [case for case in CASES if case.name == name]
    db = harness.connect(threads)
    case.fill(db.con, data)
    pa.default_memory_pool().release_unused()
    before = psutil.Process().memory_info().rss
    # Linux restarts its record of the peak at this.
    Path("/proc/self/clear_refs").write_text("5")
    ours(db, case)
    [peak] = [
        line.split()[1] for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM")
    ]
    return (int(peak) * 1024 - before) / 1e6


def in_fresh_process(*call: Any) -> float:
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(*call).result()


def measure(case: Case, data: Path | None, threads: int, repeats: int, memory: bool) -> dict[str, object]:
    with harness.connect(threads) as db:
        case.fill(db.con, data)
        peers = {
            peer: partial(search_peers.answer, peer, db.con, case.question, case.options, threads)
            for peer in case.peers
        }
        race = harness.race(
            {harness.OURS: partial(ours, db, case), **peers},
            threads=threads,
            repeats=repeats,
            reset=memo.forget,
            patience=1.5,
        )
        check_agreement(db, case, race)
    row = {
        "Work": case.name,
        "knnsql (s)": race.seconds[harness.OURS],
        "Fastest peer": race.fastest_peer,
        "Peer (s)": race.seconds[race.fastest_peer],
        "Ratio": race.ratio(),
        "Goal": case.goal,
    }
    return row | ({"Peak (MB)": in_fresh_process(fit_and_answer, case.name, data, threads)} if memory else {})


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--memory", action="store_true", help="also measure peak memory (Linux)")
    args = parser.parse_args()
    cases = [case for case in CASES if harness.wanted(case.name, args.only) and (args.data or not case.needs_data)]
    print(harness.markdown_table(measure(case, args.data, args.threads, args.repeats, args.memory) for case in cases))
    print(harness.hardware(args.threads, ["numba", "scikit-learn", "faiss-cpu", "pykdtree", "scipy"]))


if __name__ == "__main__":
    main()
