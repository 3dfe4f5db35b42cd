import asyncpg

from mulligan.consumers.engine.handover import Handover


async def test_a_connection_caught_in_a_shutdown_does_not_cost_the_partition(
    services, namespace, monkeypatch
):
    async def caught(*_):
        raise asyncpg.InternalClientError("cannot switch to state 12; another operation (2) is in progress")

    handover, held = Handover(services.database, namespace), []
    with monkeypatch.context() as patch:
        patch.setattr(asyncpg.Connection, "fetchval", caught)
        async with handover.of(0):
            held.append("without the lock")
    async with handover.of(0):
        rival = Handover(services.database, namespace)
        held.append(await rival._call("pg_try_advisory_lock", 0))
        await rival.close()
    await handover.close()
    assert held == ["without the lock", False]
