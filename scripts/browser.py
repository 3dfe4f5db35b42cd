"""Install Chromium for the console's tests, or name the command that does."""

import shutil
import sys

from .servers.machine import Package, ServiceError, require

if __name__ == "__main__":
    try:
        require(
            Package("Chromium", "chromium", "chromium", "chromium"),
            lambda: shutil.which("chromium") or shutil.which("chromium-browser"),
        )
    except ServiceError as error:
        sys.exit(f"error: {error}")
