from tests.support.far_sides import other, server, tls

__all__ = ["other", "server", "tls"]
