"""How hard each role's model thinks."""

from agent.models.endpoint import protocol
from agent.models.names import claude_takes_effort, gpt_takes_effort
from agent.settings import AgentSettings, Effort, RoleName

# A plan or a review is a few rounds on which much depends. The coder's many rounds are checked by tests.
_DEFAULTS: dict[RoleName | None, Effort] = {
    "scout": "low",
    "triage": "low",
    "planner": "high",
    "reviewer": "high",
    None: "low",
}


def effort_for(settings: AgentSettings, model: str, role: RoleName | None) -> Effort | None:
    """Return the effort of a role, or with no role that of a summary.

    A default goes only to a model that is known to take one, since the others refuse the whole request.
    """
    if role is not None and role in settings.effort:
        return settings.effort[role]
    default = _DEFAULTS.get(role, "medium")
    match protocol(settings):
        case "messages" if claude_takes_effort(model):
            return default
        case "responses" if gpt_takes_effort(model):
            return default
    return None
