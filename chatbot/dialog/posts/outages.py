"""Has a thread wait for a service that is away, and tells it so."""

import asyncio

from chatbot.dialog.posts import cards
from chatbot.dialog.posts.writer import PostWriter
from chatbot.dialog.session import TURN_JOB, Session
from core.errors import Unavailable
from core.markdown import clip
from core.retry import Outage, waiting_notice
from core.store.queue.job import Stopped, unless_stopped
from core.store.tables import SessionRow


class ThreadOutage(Outage):
    """Tells the thread once that its turn, filing or command has to wait. After `stop`, the next try is the last."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._earlier_stop = 0
        self._is_called_off = False

    def is_worth_waiting(self, error: BaseException) -> bool:
        return not self._is_called_off and super().is_worth_waiting(error)

    def end(self) -> None:
        super().end()
        self._is_called_off = False

    async def wait_out(self, error: Unavailable) -> None:
        """Pause before the work is started again from what is stored."""
        session = self._session
        await session.reload()
        if not self.has_begun:
            self._earlier_stop = session.row.stopped_at
            await self._announce(f"{clip(waiting_notice(error), 800)} Say `stop` to end the wait.")
        pause = asyncio.sleep(self.pause_after(error))
        try:
            await unless_stopped(session.worker, f"session:{session.id}", self._is_stopped, pause)
        except Stopped:
            self._is_called_off = True

    async def _is_stopped(self) -> bool:
        row = await self._session.db.get(SessionRow, self._session.id)
        return row.stopped_at > self._earlier_stop

    async def _announce(self, notice: str) -> None:
        session = self._session
        state = session.state
        invited = [row for row in await session.waiting_for(TURN_JOB) if row.is_for_bot]
        async with session.transaction() as tx:
            if state.filing:
                state.filing.is_delayed = True
                await PostWriter(session, tx).say(notice, name=f"delayed:draft:{state.proposal}")
            elif state.turn:
                await PostWriter(session, tx).say(notice, name=cards.turn_name(state.turn.upto))
            elif invited:
                await PostWriter(session, tx).say(notice, name=f"delayed:{invited[0].id}")
