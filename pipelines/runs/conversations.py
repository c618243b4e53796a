"""A run's conversations with models, each under a name such as `planner`."""

from agent.conversation import Conversation
from core.store.database import Database, Transaction


class Conversations:
    """Loads each conversation once, and stores those that a step has used."""

    def __init__(self, db: Database, run: int) -> None:
        self._db = db
        self._run = run
        self._loaded: dict[str, Conversation] = {}
        self._used: dict[str, Conversation] = {}

    def id_of(self, name: str) -> str:
        return f"run:{self._run}:{name}"

    async def get(self, name: str) -> Conversation | None:
        if name not in self._loaded:
            stored = await Conversation.load(self._db, self.id_of(name))
            if stored is None:
                return None
            self._loaded[name] = stored
        return self._loaded[name]

    def use(self, name: str, conversation: Conversation) -> Conversation:
        """Have the conversation stored with this step."""
        self._loaded[name] = conversation
        self._used[name] = conversation
        return conversation

    async def save(self, tx: Transaction) -> None:
        for conversation in self._used.values():
            await conversation.save(tx)
        self._used = {}
