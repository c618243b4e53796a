"""The coder's tool for answering review comments, each in its own thread."""

from agent.tools import MethodToolset, tool
from core.errors import Refused
from pipelines.runs.state import Inbox


class ReviewAnswers(MethodToolset):
    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox

    @tool()
    async def answer_review(self, thread: str, text: str) -> str:
        """Answer a review comment in its thread, in a sentence or two. It is posted once your work is checked. A
        comment that only asks a question gets an answer and no change to any file."""
        threads = self._inbox.threads
        if thread not in threads:
            raise Refused(f"No such thread awaits an answer. These do: {', '.join(map(repr, threads)) or 'none'}.")
        threads[thread] = text
        return "Noted."
