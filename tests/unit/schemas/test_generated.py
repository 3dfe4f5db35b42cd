import re
from dataclasses import make_dataclass
from datetime import UTC, datetime
from pathlib import Path

import pytest

from mulligan.core.errors import RefusedError
from mulligan.core.events import EVENT_TYPES, Body, RunAdmitted
from mulligan.schemas import generator
from mulligan.schemas.avro import schema
from mulligan.schemas.codec import decode_command, decode_event
from mulligan.schemas.generator import FOLDER, KINDS, SAMPLES, check_released, entries, generated
from mulligan.schemas.glossary import describe
from mulligan.schemas.samples import sample

ROOT = Path(__file__).parents[3]


def committed(root=ROOT):
    paths = [*(root / FOLDER).rglob("*.avsc"), root / SAMPLES, root / "docs/events.md"]
    return {str(path.relative_to(root)): path.read_text("utf-8") for path in paths}


def test_the_committed_files_are_what_the_code_generates():
    files, expected = committed(), generated()
    drifted = [path for path in files.keys() | expected.keys() if files.get(path) != expected.get(path)]
    assert drifted == [], "run `python -m mulligan.schemas.generator`"


def test_the_committed_sample_bytes_decode_to_the_samples():
    samples = entries(committed()[SAMPLES])
    assert samples.keys() == KINDS.keys()
    for name, data in samples.items():
        decode = decode_event if name in EVENT_TYPES else decode_command
        assert decode(bytes.fromhex(data)) == sample(KINDS[name])


def test_no_released_schema_has_been_edited():
    assert "RunStarted" in entries((ROOT / generator.RELEASED).read_text())
    check_released(ROOT, committed())


def test_the_reader_in_the_reference_reads_every_event_with_typed_times(monkeypatch):
    monkeypatch.chdir(ROOT)
    scope = {}
    exec(re.search(r"```python\n(.*?)```", committed()["docs/events.md"], re.DOTALL)[1], scope)
    samples = entries(committed()[SAMPLES])
    for name in EVENT_TYPES:
        kind, record = scope["decode"](bytes.fromhex(samples[name]))
        assert (kind, record["at"], record["pass"]) == (name, datetime(2026, 1, 1, tzinfo=UTC), 1)
        assert record["run"] == record["stream"]


def test_a_frozen_schema_may_change_its_docs_and_nothing_else(tmp_path):
    generator.write(tmp_path, freeze=True)
    files, path = committed(tmp_path), f"{FOLDER}/RunAdmitted.avsc"
    check_released(tmp_path, files | {path: files[path].replace("The run's start.", "Its beginning.")})
    for edited in (
        {path: files[path].replace("timestamp-micros", "timestamp-millis")},
        {path: files[path].replace('"startedAt"', '"begunAt"')},
        {SAMPLES: files[SAMPLES].replace("RunAdmitted c301", "RunAdmitted c302")},
        {SAMPLES: re.sub("RunAdmitted .*\n", "", files[SAMPLES])},
    ):
        with pytest.raises(RefusedError, match=r"released.*: RunAdmitted\."):
            check_released(tmp_path, files | edited)


def test_the_generator_writes_nothing_over_a_frozen_schema(tmp_path, monkeypatch):
    generator.write(tmp_path, freeze=True)
    before = committed(tmp_path)
    wider = make_dataclass("RunAdmitted", [("actor", str)], bases=(RunAdmitted,), frozen=True)
    monkeypatch.setitem(KINDS, "RunAdmitted", wider)
    with pytest.raises(RefusedError, match="RunAdmitted"):
        generator.write(tmp_path)
    assert committed(tmp_path) == before


def test_a_frozen_set_of_words_may_grow_but_not_shrink(tmp_path):
    generator.write(tmp_path, freeze=True)
    path, line = tmp_path / generator.RELEASED, "words/Failure.effect none,unknown\n"
    listing = path.read_text()
    assert line in listing
    path.write_text(listing.replace(line, "words/Failure.effect none\n"))
    check_released(tmp_path, generated())
    path.write_text(listing.replace(line, "words/Failure.effect none,unknown,done\n"))
    with pytest.raises(RefusedError, match=r"Failure\.effect"):
        check_released(tmp_path, generated())


def test_a_field_must_be_described():
    with pytest.raises(LookupError, match=r"Painted\.colour"):
        schema(make_dataclass("Painted", [("colour", str)], bases=(Body,), frozen=True), describe)


def test_a_field_cannot_shadow_the_envelope():
    with pytest.raises(TypeError, match="envelope: run"):
        schema(make_dataclass("Shadow", [("run", str)], bases=(Body,), frozen=True))
