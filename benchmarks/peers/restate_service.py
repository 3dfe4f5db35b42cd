"""The workloads as a Restate workflow, keyed by the run's number."""

from datetime import timedelta

import restate

from benchmarks.harness.workloads import MAX_ATTEMPTS, WORKLOADS, execute

_PLAIN = restate.RunOptions()
_RETRIED = restate.RunOptions(
    max_attempts=MAX_ATTEMPTS, initial_retry_interval=timedelta(0), retry_interval_factor=1.0
)

workflow = restate.Workflow("workload")


async def _step(number: int, position: int, failures: int) -> int:
    """It is async because the SDK would otherwise pay for a thread."""
    return execute(number, position, failures)


@workflow.main()
async def run(context: restate.WorkflowContext, name: str) -> int:
    number = int(context.key())
    for position, executions in enumerate(WORKLOADS[name].executions):
        options = _RETRIED if executions > 1 else _PLAIN
        number = await context.run_typed(f"step{position}", _step, options, number, position, executions - 1)
    return number


application = restate.app([workflow])
