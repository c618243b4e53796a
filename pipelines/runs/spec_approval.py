"""A person's approval of a spec, given in advance, approves each plan of a run that stays inside that spec."""

from dataclasses import dataclass

from core.hashing import digest
from core.store.tables import SpecApprovalRow
from pipelines.project import Person
from pipelines.runs.context import RunContext
from pipelines.runs.plan import Plan
from pipelines.specs.phase_spec import PhaseSpec
from pipelines.verification import check_config, spec_bounds
from sandbox.toolchains.locks import locks_of


@dataclass(frozen=True)
class Coverage:
    """Says whose approval of the spec covers a plan, or why it does not."""

    approver: Person | None = None
    gaps: tuple[str, ...] = ()


def record(run: int, spec: PhaseSpec, by: Person) -> SpecApprovalRow:
    return SpecApprovalRow(run=run, spec_digest=digest(spec.to_yaml()), person=by.id, name=by.name)


async def coverage(run: RunContext, plan: Plan) -> Coverage:
    async with run.db.reading() as reader:
        approval = await reader.get(SpecApprovalRow, run.id)
    if approval is None:
        return Coverage()
    spec = run.spec
    if spec is None or digest(spec.to_yaml()) != approval.spec_digest:
        return Coverage(gaps=("the ticket's spec was edited after it was approved",))
    person = Person(approval.person, approval.name)
    base = await run.worktree.base()
    named = spec_bounds.named_paths(spec, run.state.work.repo)
    named.update(locks_of(base, [path for path in plan.paths if path in named]).values())
    scripts = check_config.scripts_of(base, run.state.work.environment.checks)
    gaps = spec_bounds.beyond_spec(plan, spec, named, scripts)
    if check_config.ci_files(plan.paths) and not run.project.may_approve_ci(person):
        gaps.append("it changes CI files, which the person who approved the spec may not approve")
    if await publishes_ticket(run):
        gaps.append("it would publish the words of a private ticket")
    if gaps:
        return Coverage(gaps=tuple(gaps))
    return Coverage(approver=Person(person.id, f"{person.name}, with its spec"))


async def publishes_ticket(run: RunContext) -> bool:
    """Return whether the repository is public and the tracker is not."""
    return await run.repo.host.is_public() and not await run.project.tracker.is_public()
