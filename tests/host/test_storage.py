import os
import pty

from evallock.host.storage import write_atomically


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_atomically(pipe, b"page")
        assert reader.read() == b"page"
    assert pipe.is_fifo()


def test_a_device_is_written_to_and_not_replaced(tmp_path):
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as reader, open(theirs, "wb"):
        (link := tmp_path / "terminal").symlink_to(os.ttyname(theirs))
        write_atomically(link, b"page")
        assert reader.read(4) == b"page"
        assert link.is_char_device()
