"""The progress bar."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from atsf.racing.candidate import Status
from atsf.racing.race import Race


@contextmanager
def progress_bar(race: Race, n_candidates: int, shown: bool) -> Iterator[None]:
    """Show candidates as they are settled. One that is still in the race counts as half."""
    if not shown:
        yield
        return
    from tqdm import tqdm

    with tqdm(total=n_candidates, unit="candidate", desc="atsf", miniters=0) as bar:

        def update() -> None:
            started = [c for c in race.table.candidates if c.outcomes]
            best = race.incumbent.metrics.get("score") if race.incumbent else None
            bar.set_postfix_str(
                f"{race.scheduler.runner.n_fits} fits" + (f", best {best:.4g}" if best else ""), refresh=False
            )
            bar.update(len(started) - sum(c.status == Status.UNFINISHED for c in started) // 2 - bar.n)

        race.scheduler.runner.on_fit = update
        yield
        update()
