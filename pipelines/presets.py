"""The four pipelines, and which one a ticket gets."""

from pipelines.pipeline import Pipeline
from pipelines.project import Project
from pipelines.specs import ticket_fields
from pipelines.steps.code import agentic_execute, generate_docs, generate_tests
from pipelines.steps.deliver import commit_and_pr, write_run_result
from pipelines.steps.plan import approval, generate_plan
from pipelines.steps.prepare import bootstrap_project, checkout_source, load_code_map, load_context, load_domain_rules
from pipelines.steps.scout import analyze_code, triage
from pipelines.steps.ticket import fetch_ticket
from pipelines.steps.verify import test
from trackers.tracker import Kind, Ticket

PREPARE = (fetch_ticket, checkout_source, bootstrap_project, load_code_map, load_domain_rules, load_context)
WORK = (*PREPARE, analyze_code, triage, generate_plan, approval, agentic_execute)
DELIVER = (write_run_result, commit_and_pr)

FIX_BUG = Pipeline("fix-bug", (*WORK, test, *DELIVER))
FIX_NO_TEST = FIX_BUG.without(test, name="fix-no-test")
ADD_FEATURE = Pipeline("add-feature", (*WORK, generate_tests, test, generate_docs, *DELIVER), branch_kind="feature")
PHASE_EXECUTION = Pipeline("phase-execution", FIX_BUG.steps, branch_kind="phase")

PIPELINES = {pipeline.name: pipeline for pipeline in (FIX_BUG, FIX_NO_TEST, ADD_FEATURE, PHASE_EXECUTION)}


def pipeline_for_label(project: Project, label: str) -> str | None:
    configured = {name.lower(): pipeline for name, pipeline in project.settings.pipeline_from_label.items()}
    return configured.get(label.lower(), PHASE_EXECUTION.name if label.lower() == Kind.PHASE else None)


def pipeline_for(project: Project, ticket: Ticket) -> str:
    """Choose the pipeline for a start that names none: by the ticket's spec, or else by its labels."""
    if ticket_fields.readable_spec(ticket):
        return PHASE_EXECUTION.name
    for label in ticket.labels:
        pipeline = pipeline_for_label(project, label)
        if pipeline:
            return pipeline
    if ticket_fields.has_label(ticket, "feature"):
        return ADD_FEATURE.name
    return FIX_BUG.name
