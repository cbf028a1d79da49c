"""The progress bar."""

from collections.abc import Iterator
from contextlib import contextmanager

from atsf.racing.candidate import Candidate, Status
from atsf.racing.race import Race


@contextmanager
def progress_bar(race: Race, n_candidates: int | None, shown: bool) -> Iterator[None]:
    """Show the best score so far, and the time left: of the limit, or else going by the candidates that are settled."""
    if not shown:
        yield
        return
    from tqdm import tqdm

    limit, layout = race.budget.limit, "{l_bar}{bar}| {elapsed}, {remaining} left{postfix}"
    with tqdm(total=limit or n_candidates, desc="atsf", miniters=0, smoothing=0, bar_format=layout) as bar:

        def update() -> None:
            started = [c for c in race.table.candidates if c.outcomes]
            settled = len(started) - sum(c.status == Status.UNFINISHED for c in started) // 2
            best = f", best {_score(race, race.incumbent):.4g}" if race.incumbent else ""
            bar.set_postfix_str(f"{len(started)} candidates, {race.scheduler.runner.n_fits} fits{best}", refresh=False)
            bar.update((min(race.budget.elapsed, limit) if limit else settled) - bar.n)

        race.scheduler.runner.on_fit = update
        yield
        update()


def _score(race: Race, candidate: Candidate) -> float:
    return float(race.table.split_scores([candidate], candidate.deepest, race.table.scoring.main).mean())
