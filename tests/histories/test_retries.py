"""Runs that a release retried without noting it in their own history."""

import asyncio

import pytest

from mulligan.client import Client
from mulligan.core.errors import RefusedError
from tests.support.command import eventually


async def test_what_an_old_retry_has_charged_is_not_charged_again(night):
    async with night.service(), Client(night.settings, "ada") as client:
        await asyncio.to_thread(eventually, lambda: "retrySent" in night.charges())
        for name in ("retried", "retriedFromFile", "retrySent"):
            for order in (client.runs.resume, client.runs.retry):
                with pytest.raises(RefusedError, match="'charge' runs once, and has run"):
                    await order(night.runs[name])
    assert not {"retried", "retriedFromFile"} & set(night.charges())
    assert night.charges().count("retrySent") == 1


async def test_of_a_run_and_its_old_retry_that_both_failed_one_goes_on(night):
    async with night.service(), Client(night.settings, "ada") as client:
        await client.runs.resume(night.runs["vainRetry"])
        assert (await client.runs.wait(night.runs["vainRetry"]))["status"] == "succeeded"
        with pytest.raises(RefusedError, match="'charge' runs once"):
            await client.runs.resume(night.runs["retriedInVain"])
    assert night.charges().count("retriedInVain") == 1
