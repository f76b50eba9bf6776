import os
import sys
import time

import pytest

from violinid.core import forked


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_what_fails_or_kills_a_helper_is_left_and_the_rest_is_done_once(tmp_path, monkeypatch):
    monkeypatch.setattr(forked, "cores", lambda: 3)
    parent = os.getpid()

    def work(number):
        time.sleep(0.02)
        if number >= 10 and os.getpid() != parent:
            os._exit(1)
        (tmp_path / str(number)).touch(exist_ok=False)
        return number != 3

    left = forked.left_after_forks(work, range(40), "Working")
    missing = [number for number in range(40) if not (tmp_path / str(number)).exists()]
    assert (len(missing), left) == (2, [3, *missing])
