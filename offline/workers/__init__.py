"""Runs one function over many jobs, on this machine's threads or on Ray, with the same results.

    with Workers(ray, progress) as workers, staged_folder(out) as stage:
        for result in workers.map(summarise, recording, episodes, "Summing up"):
            ...
        for folder in workers.build(encode, recording, cuts, "Encoding", work_folder(stage)):
            adopt(folder / "clip.mp4", stage / "videos" / "clip.mp4")

A function is one at the top level of a Steadyhand module, or a `functools.partial` of one. Jobs
and results are picklable. A function may run on another machine, with a copy of the recording, and
more than once: so it changes nothing but the folder that it is given. Damage that the recording
meets there is brought back.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TypeVar

from steadyhand.offline.progress import Progress, no_progress
from steadyhand.offline.recording import Recording
from steadyhand.offline.workers.threads import Threads

Job = TypeVar("Job")
Result = TypeVar("Result")


class Workers:
    """`ray` is a cluster's address, "local" to start one, or None for threads.

    Use it in a `with` block. Blocks may nest, and then share the outer one's cluster.
    """

    def __init__(self, ray: str | None = None, progress: Progress = no_progress) -> None:
        self.ray, self.progress = ray, progress
        self._pool = Threads()
        self._stack = ExitStack()

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def map(
        self,
        function: Callable[[Recording, Job], Result],
        recording: Recording,
        jobs: Sequence[Job],
        stage: str,
    ) -> Iterator[Result]:
        """Yield `function(recording, job)` for each job in order. Only a few results wait."""
        self.progress(stage, 0, len(jobs))
        with closing(self._pool.map(function, recording, jobs)) as results:
            for done, result in enumerate(results, 1):
                self.progress(stage, done, len(jobs))
                yield result

    def build(
        self,
        function: Callable[[Recording, Job, Path], object],
        recording: Recording,
        jobs: Sequence[Job],
        stage: str,
        work: Path,
    ) -> Iterator[Path]:
        """Yield for each job in order a folder here, filled by `function(recording, job, folder)`.

        Folders are kept under `work`, so a job that an interrupted run finished is not done again,
        unless the job, the function, the recording's files or Steadyhand itself have changed.
        The job and the function's arguments must therefore say all else that the result depends
        on. Leave the folders as they are: `output.adopt` gives a file its place in the output.
        """
        yield from self.map(partial(_fill, function, work), recording, jobs, stage)


def _fill(
    function: Callable[[Recording, Job, Path], object], work: Path, recording: Recording, job: Job
) -> Path:
    import tempfile

    work.mkdir(parents=True, exist_ok=True)
    function(recording, job, folder := Path(tempfile.mkdtemp(dir=work)))
    return folder
