"""Records whole histories, with the states that they must fold to for ever, and an embedded store.

    python -m tests.histories.record

It writes to `unreleased/`. A release renames that folder after itself, and it never changes again.
"""

import asyncio
import json
import shutil
import zlib
from base64 import b64decode, b64encode
from collections import defaultdict
from pathlib import Path

from mulligan.log.interface import Record
from tests.histories.home import record_home
from tests.histories.states import meanings
from tests.support.stored import records_of

FOLDER = Path(__file__).parent
UNRELEASED = FOLDER / "unreleased"


def recorded(folder=FOLDER):
    """Each history of every release, with its `title`, `records`, `digests`, `states` and `payloads`."""
    for path in sorted(folder.rglob("*.json")):
        for history in json.loads(path.read_text()):
            lines = [line.split() for line in history.pop("events")]
            history["records"] = [
                Record(each[0], int(each[1]), each[2], b64decode(each[4])) for each in lines
            ]
            history["digests"] = [each[3] for each in lines]
            stored = history["payloads"].items()
            history["payloads"] = {key: zlib.decompress(b64decode(text)) for key, text in stored}
            yield history


def main():
    from tests.histories.stories import stories

    topics = defaultdict(list)
    for topic, title, story in stories():
        digests, states = meanings(story.events)
        events = [
            f"{record.stream} {record.seq} {record.type} {digest} {b64encode(record.data).decode()}"
            for record, digest in zip(records_of(story.events), digests, strict=True)
        ]
        payloads = {
            key: b64encode(zlib.compress(data)).decode() for key, data in story.payloads.contents.items()
        }
        topics[topic].append(_formatted(title, events, states, payloads))
    shutil.rmtree(UNRELEASED, ignore_errors=True)
    UNRELEASED.mkdir()
    asyncio.run(record_home(UNRELEASED / "home"))
    for topic, histories in topics.items():
        (UNRELEASED / f"{topic}.json").write_text("[\n" + ",\n".join(histories) + "\n]\n")


def _formatted(title, events, states, payloads):
    """A line for each event and each state."""
    listed = ",\n".join(f"  {json.dumps(event)}" for event in events)
    ends = ",\n".join(f"  {json.dumps(stream)}: {json.dumps(state)}" for stream, state in states.items())
    return (
        f'{{"title": {json.dumps(title)},\n "events": [\n{listed}],\n'
        f' "states": {{\n{ends}}},\n "payloads": {json.dumps(payloads)}}}'
    )


if __name__ == "__main__":
    main()
