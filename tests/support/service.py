from functools import cached_property

from mulligan.client import Client
from mulligan.service import service


class Service(service.Service):
    """With a client on the same session, as the web layer has."""

    @cached_property
    def client(self):
        return Client(session=self.session)
