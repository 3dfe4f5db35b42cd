import hashlib
import random

import obstore
from obstore.store import S3Store

from tests.support.command import ROOT, eventually
from tests.support.http_server import Reply
from tests.support.installations import SECRET
from tests.support.s3_server import s3_server


def test_the_catalog_is_uploaded_once_and_its_job_is_polled_across_a_restart(isolated, shop):
    catalog = random.Random(1).randbytes(70 * 1024 * 1024)  # more than a step may hold in memory
    shop.route("POST /imports", Reply(202, {"id": 41}))
    shop.route("/imports/41", Reply(body={"state": "running"}))
    s3 = s3_server()
    bucket = s3.bucket()
    keys = {name.lower(): value for name, value in s3.environment.items() if name != "AWS_ALLOW_HTTP"}
    obstore.put(S3Store(bucket, config=keys, client_options={"allow_http": True}), "catalog.xml", catalog)
    isolated.settings = {**isolated.settings, **s3.environment}
    engine = isolated.serve()
    variables = (
        f"--var=catalog=s3://{bucket}/catalog.xml",
        f"--var=shop={shop.url}",
        "--var=everySeconds=1",
    )
    run = isolated.json("run", ROOT / "examples/catalog-import.yaml", *variables, "--detach")
    eventually(lambda: isolated.events(run["id"], "WaitStarted"), "the first look at the job")
    engine.kill()

    shop.route("/imports/41", Reply(body={"state": "done", "articles": 9000}))
    isolated.serve()
    assert isolated.json("wait", run["id"])["outputs"] == {"result": {"state": "done", "articles": 9000}}
    [upload] = shop.requests("/imports")
    assert upload.sha256 == hashlib.sha256(catalog).hexdigest()
    assert upload.headers["Authorization"] == f"Bearer {SECRET}"
