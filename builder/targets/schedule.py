"""Which steps run side by side on this machine, and whose files are downloaded first."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed

from builder.store.artifact import Artifact
from builder.targets.steps import Step


def download_order(steps: Sequence[Step]) -> list[Artifact]:
    """The steps that hold up others go first, and within each the longest downloads."""
    return [
        file
        for step in sorted(steps, key=lambda step: step.aside)
        for file in sorted(step.artifacts, key=lambda file: -file.size)
    ]


def run_steps(
    steps: Sequence[Step], run: Callable[[Step], None], cancel: Callable[[], None]
) -> None:
    """On a failure or an interrupt, `cancel` must make every call of `run` end."""
    started: dict[str, Future[None]] = {}

    def run_after(step: Step, needed: "Iterable[Future[None]]") -> None:
        _finish(needed)
        run(step)

    with ThreadPoolExecutor(max(len(steps), 1)) as threads:
        try:
            for step in steps:
                if step.after is None:
                    # In this thread, where an interrupt reaches whatever else the step waits for.
                    run_after(step, started.values())
                else:
                    needed = [started[name] for name in step.after if name in started]
                    started[step.name] = threads.submit(run_after, step, needed)
            _finish(started.values())
        except BaseException:
            cancel()
            raise


def _finish(running: "Iterable[Future[None]]") -> None:
    """Raises the first failure as soon as it happens."""
    for done in as_completed(running):
        done.result()
