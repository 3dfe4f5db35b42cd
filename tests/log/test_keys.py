from concurrent.futures import ThreadPoolExecutor

import pytest

from mulligan.core.values import payload_key
from mulligan.log.interface import ErasedPayloadError
from mulligan.log.payloads import MemoryPayloads, open_payloads


async def test_what_has_been_stored_under_a_key_is_read_for_ever():
    store, ring = MemoryPayloads(), "0" * 20
    store.contents[f"keys/rings/{ring}"] = bytes(32) + bytes(range(32))
    store.contents["keys/disguises"] = b"ab"
    file = "7bf99abb3bebfaa765615d68345caff806809f489472d50ea3f05a095ad1a9ae"
    content = "d0010d5bb66d6158f4c90d61aa3eeeb925320dcd52c15535ad0c60d0193b471101b4"
    store.contents[f"key-{ring}01/{file}"] = bytes.fromhex(content)
    assert store.get(payload_key(f"key-{ring}01", b'"kept"')) == b'"kept"'
    with pytest.raises(ErasedPayloadError):
        store.get(payload_key(f"key-{ring}00", b'"kept"'))
    await store.keys.prepare_disguises()
    assert store.keys.disguised("A-1001") == "d5e63ae1ca1b3f62815ef332b4abc13a"


def test_processes_that_destroy_keys_of_one_ring_at_once_spare_only_the_others(tmp_path):
    maker = open_payloads(tmp_path).keys
    keys = [maker.new() for _ in range(400)]
    maker.save()
    assert len({key.secret for key in keys}) == 400
    assert len(list((tmp_path / "keys/rings").iterdir())) < 10
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda key: open_payloads(tmp_path).keys.destroy([key.name]), keys[::2]))
    reader = open_payloads(tmp_path).keys
    assert [reader.get(key.name) for key in keys] == [key if n % 2 else None for n, key in enumerate(keys)]


async def test_a_lasting_key_is_read_only_until_it_has_been_found():
    store = MemoryPayloads()
    assert store.keys.known("disguises") is None
    store.contents["keys/disguises"] = b"ab"
    assert store.keys.known("disguises") == "ab"
    store.contents.clear()
    await store.keys.prepare_disguises()
    assert (store.keys.disguised("A-1001"), store.contents) == ("d5e63ae1ca1b3f62815ef332b4abc13a", {})
