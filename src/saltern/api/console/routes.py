"""Everything under /console. The files are public; the data needs a login."""

import os

from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from saltern.api.console import account, deciding, looking, plans, rollouts, running

# With Trusted Types and no policy, the browser itself refuses to parse a string as markup.
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)


class _Pages(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers["Content-Security-Policy"] = POLICY
        response.headers["Referrer-Policy"] = "no-referrer"
        response.headers["Cache-Control"] = "no-cache"  # so that an upgrade shows at once
        return response


ROUTES: list[BaseRoute] = [
    Route("/console/data/fleet", looking.fleet),
    Route("/console/data/topology", looking.topology),
    Route("/console/data/host", looking.host),
    Route("/console/data/grains", looking.grains),
    Route("/console/data/jobs", looking.jobs),
    Route("/console/data/job", looking.job),
    Route("/console/data/result", looking.result),
    Route("/console/data/plan", plans.plan),
    Route("/console/data/schedules", looking.schedules),
    Route("/console/data/runs", looking.runs),
    Route("/console/data/keys", deciding.list_keys),
    Route("/console/data/keys", deciding.decide_keys, methods=["POST"]),
    Route("/console/data/approval", deciding.review_grains),
    Route("/console/data/approval", deciding.approve_grains, methods=["POST"]),
    Route("/console/data/preview", running.preview, methods=["POST"]),
    Route("/console/data/job-id", running.job_id),
    Route("/console/data/run", running.run, methods=["POST"]),
    Route("/console/data/stop", running.stop, methods=["POST"]),
    Route("/console/data/rollouts", rollouts.list_rollouts),
    Route("/console/data/rollout", rollouts.show_rollout),
    Route("/console/data/rollout", rollouts.steer_rollout, methods=["POST"]),
    Route("/console/data/limits", account.limits),
    Route("/console/data/logout", account.log_out, methods=["POST"]),
    Mount(
        "/console", _Pages(directory=os.path.join(os.path.dirname(__file__), "static"), html=True)
    ),
]
