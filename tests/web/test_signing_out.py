import re

from tests.support.api import OPERATOR


def sign_in(api):
    cookie = api.http.get("/login", params={"token": OPERATOR}).cookies["mulligan_session"]
    api.http.cookies.clear()
    return {"Cookie": f"mulligan_session={cookie}"}


def sign_out(api, session):
    page = api.http.get("/runs", headers=session).text
    csrf = re.search(r'name="csrf" value="(\w+)"', page)[1]
    return api.http.post("/logout", headers=session, data={"csrf": csrf})


def is_let_in(api, session):
    answer = api.http.get("/runs", headers=session)
    assert answer.status_code in (200, 303), answer.text
    return answer.status_code == 200


def test_a_signed_out_cookie_is_dead_on_every_process_and_after_a_rebuild(isolated, serve):
    first, second = (serve(isolated, "--roles", "web") for _ in range(2))  # it takes no engine
    ended, other = sign_in(first), sign_in(first)
    assert is_let_in(second, ended)
    assert sign_out(first, ended).status_code == 303
    assert [is_let_in(api, ended) for api in (first, second)] == [False, False]
    first.process.kill()
    second.process.kill()
    isolated("rebuild")
    restarted = serve(isolated, "--roles", "web")
    assert (is_let_in(restarted, ended), is_let_in(restarted, other)) == (False, True)
    isolated("audit", "verify")
