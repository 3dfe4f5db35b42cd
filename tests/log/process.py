"""Other users of a log, for tests that race them or kill them: `ROLE HOME` or `ROLE BOOTSTRAP NAMESPACE`."""

import asyncio
import itertools
import os
import sys
from pathlib import Path

from mulligan.log.embedded.log import EmbeddedLog
from mulligan.log.interface import Commit
from tests.log.helpers import message, record


async def write(log):
    """Commit three events at a time for ever, and print the last seq of each commit that returned."""
    lease = await log.lease(0, serving=True)
    for seq in itertools.count(1, 3):
        await lease.commit(Commit([record("run", seq + each) for each in range(3)], claims={"run": "ours"}))
        print(seq + 2, flush=True)


async def race(log):
    lease = await log.lease(0, serving=False)
    for seq in range(1, 21):
        await lease.commit(Commit([record(f"run{os.getpid()}", seq)]))
        await log.send([message(f"run{os.getpid()}", b"%d" % seq)])


async def share(log):
    async def report(partitions):
        print(len(partitions), flush=True)

    await log.share("engines", report)


async def main(role, *where):
    if len(where) == 1:
        log = await EmbeddedLog.open(Path(where[0]))
        assert "aiokafka" not in sys.modules
    else:
        from mulligan.log.kafka.cluster import KafkaOptions
        from mulligan.log.kafka.log import KafkaLog

        log = await KafkaLog.open(KafkaOptions(*where))
    await {"write": write, "race": race, "share": share}[role](log)
    await log.close()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
