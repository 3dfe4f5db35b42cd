"""An SFTP server on loopback, on a thread of its own, that serves one folder."""

import asyncio
import threading
from pathlib import Path
from urllib.parse import quote

import asyncssh


class SftpServer:
    """`with SftpServer(folder) as server`. `handler` is a subclass of `asyncssh.SFTPServer`, to misbehave."""

    user = "feed"
    password = "s3same-open"

    def __init__(self, root: Path, handler=asyncssh.SFTPServer):
        self.root = root
        self.port = 0
        self.client_key = asyncssh.generate_private_key("ssh-ed25519")
        self._host_key = asyncssh.generate_private_key("ssh-ed25519")
        self._handler = handler
        self._connections = set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    @property
    def url(self):
        """With no password and no slash at the end."""
        return f"sftp://{self.user}@127.0.0.1:{self.port}"

    @property
    def login_url(self):
        return f"sftp://{self.user}:{quote(self.password, safe='')}@127.0.0.1:{self.port}"

    @property
    def host_key(self):
        return self._host_key.export_public_key().decode().strip()

    @property
    def access(self):
        """The `sftp` setting of a file node."""
        return {"password": self.password, "hostKey": self.host_key}

    def trust(self, home: Path):
        """List the server in the known_hosts file of a home folder."""
        (home / ".ssh").mkdir(parents=True, exist_ok=True)
        with (home / ".ssh" / "known_hosts").open("a") as file:
            file.write(f"[127.0.0.1]:{self.port} {self.host_key}\n")

    def __enter__(self):
        self.root.mkdir(parents=True, exist_ok=True)
        self._thread.start()
        self._listener = asyncio.run_coroutine_threadsafe(self._listen(), self._loop).result(30)
        self.port = self._listener.get_port()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result(30)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _listen(self):
        outer = self

        class Logins(asyncssh.SSHServer):
            def connection_made(self, connection):
                self.connection = connection
                outer._connections.add(connection)

            def connection_lost(self, error):
                outer._connections.discard(self.connection)

            def password_auth_supported(self):
                return True

            def validate_password(self, username, password):
                return (username, password) == (outer.user, outer.password)

            def public_key_auth_supported(self):
                return True

            def validate_public_key(self, username, key):
                return username == outer.user and key.public_data == outer.client_key.public_data

        return await asyncssh.listen(
            "127.0.0.1",
            0,
            config=None,
            gss_host=None,
            server_factory=Logins,
            server_host_keys=[self._host_key],
            sftp_factory=lambda channel: self._handler(channel, chroot=bytes(self.root)),
        )

    async def _stop(self):
        self._listener.close()
        for connection in list(self._connections):
            connection.abort()
        await asyncio.sleep(0)
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
