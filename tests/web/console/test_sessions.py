from dataclasses import replace

import pytest

from mulligan.service.settings import Token
from mulligan.web.console import sessions

OPS, GUEST = Token("ops", "operator", "first-secret"), Token("guest", "viewer", "second-secret")


def test_a_cookie_stands_for_the_token_that_opened_it_until_that_is_withdrawn():
    cookie = sessions.begin([OPS, GUEST], " second-secret\n").cookie
    assert GUEST.secret not in cookie
    assert sessions.find([OPS, GUEST], cookie).token == GUEST
    assert sessions.find([OPS, replace(GUEST, secret="changed")], cookie) is None


def test_a_session_ends_with_its_time_which_cannot_be_changed():
    expired = sessions.Session(OPS, "1000-abc")
    assert sessions.find([OPS], expired.cookie) is None
    assert sessions.find([OPS], expired.cookie.replace("1000-", "99999999999-")) is None


@pytest.mark.parametrize("cookie", ["", ".", "soon-abc.123", "ü.\udc80", OPS.secret])
def test_anything_else_is_no_session(cookie):
    assert sessions.find([OPS], cookie) is None
