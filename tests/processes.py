"""Commands in processes that a test can kill or starve. They fork from one that has the imports."""

import multiprocessing
import os
import resource
import runpy
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

from tests.servers import wait_for

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(
    [
        "timdata.build.sources",
        "timmodel.editing.training",
        "timmodel.editing.scoring.evaluation",
        "transformers.models.bert.modeling_bert",
        "transformers.models.auto.tokenization_auto",
        "torch._dynamo",
        "s3fs",
    ]
)


class Process:
    """`python -m WORDS`. `memory` is how much it may grow, and `file_size` caps any file.

    If that cap is `fatal`, it is killed in the midst of the write that passes it.
    It stops itself as a file is about to get a name that matches `pause_at`. A test that watched
    for the file instead would act too late on a busy machine.
    """

    def __init__(self, *words, env=(), memory=None, file_size=None, fatal=False, pause_at=None):
        self._output = tempfile.TemporaryDirectory()
        arguments = list(map(str, words)), dict(os.environ, **dict(env)), self._output.name
        limits = memory, file_size, fatal, pause_at
        self._process = _context.Process(target=_main, args=(*arguments, *limits))
        self._process.start()

    def paused(self):
        """Wait until it has reached `pause_at`, or has ended."""

        def at_rest():
            with suppress(psutil.NoSuchProcess):
                return psutil.Process(self._process.pid).status() == psutil.STATUS_STOPPED
            return True

        wait_for(at_rest)
        return self

    def resume(self):
        return self.signal(signal.SIGCONT)

    def signal(self, number):
        """To its workers too, as a terminal or a scheduler does."""
        with suppress(ProcessLookupError):
            leads_group = os.getpgid(self._process.pid) == self._process.pid
            (os.killpg if leads_group else os.kill)(self._process.pid, number)
        return self

    def ends(self, *statuses, seconds=120):
        """Wait, and check the exit status (0 by default), and that there was no traceback."""
        self._process.join(seconds)
        status = self._process.exitcode
        if status is None:
            self.signal(signal.SIGKILL)
        wait_for(lambda: not any(map(self._is_live_worker, psutil.process_iter())))
        self.stdout, self.stderr = (self._read(name) for name in ("1", "2"))
        assert status in (statuses or [0]), f"exit {status}: {self.stderr}"
        assert "Traceback" not in self.stderr, self.stderr
        return self

    def _is_live_worker(self, other):
        """One holds the folder's lock until it has died too."""
        with suppress(ProcessLookupError, psutil.NoSuchProcess):
            ours = os.getpgid(other.pid) == self._process.pid
            return ours and other.status() != psutil.STATUS_ZOMBIE

    def _read(self, name):
        return path.read_text() if (path := Path(self._output.name, name)).exists() else ""


def _pause_once(pattern):
    waiting = True

    def hook(event, arguments):
        nonlocal waiting
        if waiting and event == "os.rename" and Path(arguments[1]).match(pattern):
            waiting = False
            os.killpg(0, signal.SIGSTOP)

    sys.addaudithook(hook)


def _main(words, environment, output, memory, file_size, fatal, pause_at):
    import torch

    os.setsid()
    os.environ.clear()
    os.environ.update(environment)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    multiprocessing.set_start_method("fork", force=True)
    torch.set_num_threads(1)
    for descriptor in (1, 2):
        os.dup2(os.open(f"{output}/{descriptor}", os.O_WRONLY | os.O_CREAT), descriptor)
    if memory:
        resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + memory,) * 2)
    if file_size:
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_size, file_size))
    if fatal:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    if pause_at:
        _pause_once(pause_at)
    sys.argv = words
    runpy.run_module(words[0], run_name="__main__")
