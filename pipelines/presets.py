"""The four pipelines, and which one a ticket gets."""

from pipelines.pipeline import Pipeline
from pipelines.project import Project
from pipelines.specs import ticket_fields
from pipelines.steps import steps_named
from trackers.tracker import Kind, Ticket

PREPARE = ("FetchTicket", "CheckoutSource", "BootstrapProject", "LoadCodeMap", "LoadDomainRules", "LoadContext")
PLAN = (*PREPARE, "AnalyzeCode", "Triage", "GeneratePlan", "Approval")
DELIVER = ("WriteRunResult", "CommitAndPR")

FIX_BUG = Pipeline("fix-bug", steps_named(*PLAN, "AgenticExecute", "Test", *DELIVER))
FIX_NO_TEST = Pipeline("fix-no-test", steps_named(*PLAN, "AgenticExecute", *DELIVER))
ADD_FEATURE = Pipeline(
    "add-feature",
    steps_named(*PLAN, "AgenticExecute", "GenerateTests", "Test", "GenerateDocs", *DELIVER),
    branch_kind="feature",
)
PHASE_EXECUTION = Pipeline(
    "phase-execution", steps_named(*PLAN, "AgenticExecute", "Test", *DELIVER), branch_kind="phase"
)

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
