"""A worker process. It reads pickled items from standard input, and answers on standard output."""

import os
import pickle
import sys
import threading
import traceback
from queue import SimpleQueue
from typing import IO, Any

from .start_up import tune_process

Request = tuple[bytes | None, bytes]
"""The pickled function, or None to keep the last one, and the pickled item."""


def serve() -> None:
    tune_process()
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must not end up among the replies.
    requests: SimpleQueue[Request] = SimpleQueue()
    threading.Thread(target=_listen, args=(sys.stdin.buffer, requests), daemon=True).start()
    work: Any = None
    while True:
        function, item = requests.get()
        try:
            work = work if function is None else pickle.loads(function)
            reply = pickle.dumps((None, work(pickle.loads(item))))
        except Exception as error:
            error.add_note(f"In a worker:\n{traceback.format_exc()}")
            reply = pickle.dumps((error, None))
        try:
            replies.write(reply)
            replies.flush()
        except OSError:
            os._exit(0)


def _listen(stream: IO[bytes], requests: SimpleQueue[Request]) -> None:
    """The pipe closes however the parent ends, and this process then ends too, even mid-item."""
    try:
        while True:
            requests.put(pickle.load(stream))
    finally:
        os._exit(0)
