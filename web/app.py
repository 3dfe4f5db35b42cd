"""The web application."""

from fastapi import FastAPI
from fastapi.responses import JSONResponse

from ..client import Service


def create_app(service: Service) -> FastAPI:
    app = FastAPI(title="Mulligan", openapi_url=None)

    @app.get("/healthz")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/readyz")
    async def readiness() -> JSONResponse:
        troubles = await service.readiness()
        ready = not any(troubles.values())
        return JSONResponse({"ready": ready, "parts": troubles}, 200 if ready else 503)

    return app
