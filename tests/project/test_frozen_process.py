import os
import subprocess
import sys

SCRIPT = """
import os, signal, time
from django.conf import settings
settings.configure()
from refunds.project.running.processes import FROZEN_AFTER_CHECKS, WatchedChild

reader, writer = os.pipe()

def main(beat):
    while True:
        beat()
        os.write(writer, b".")
        time.sleep(0.001)

child = WatchedChild("web", main)
first = child.pid
for _ in range(2 * FROZEN_AFTER_CHECKS):
    os.read(reader, 4096)
    child.revive()
assert child.pid == first
os.kill(first, signal.SIGSTOP)
os.waitpid(first, os.WUNTRACED)
for _ in range(FROZEN_AFTER_CHECKS):
    child.revive()
assert child.pid != first and child.is_alive()
child.join(0)
"""


def test_a_frozen_process_is_replaced_and_a_live_one_is_not():
    result = subprocess.run(
        [sys.executable, "-c", SCRIPT], capture_output=True, text=True, timeout=60, env=os.environ
    )
    assert result.returncode == 0, result.stderr
    assert "The web process has frozen" in result.stderr
