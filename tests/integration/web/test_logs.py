import subprocess
import sys

SCRIPT = """
import asyncio
from aiokafka.errors import ProducerFenced
from mulligan.client import Settings
from mulligan.web.logs import configure_logs

async def main():
    for error in (ProducerFenced(), KeyError("ours")):
        asyncio.get_running_loop().create_future().set_exception(error)

configure_logs(True, Settings(), ())
asyncio.run(main())
"""


def test_an_error_that_nobody_heard_is_logged_unless_it_is_aiokafkas_copy_of_a_reported_one():
    logged = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True).stderr
    assert "KeyError('ours')" in logged
    assert "ProducerFenced" not in logged
