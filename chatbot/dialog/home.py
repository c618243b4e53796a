"""Shows what belongs to no thread: a person's own page in the app, and the welcome after an installation."""

from collections.abc import Mapping
from datetime import datetime

from chatbot.dialog.commands.overview import Overview
from chatbot.dialog.permissions import IncomingMessage
from chatbot.dialog.session import stored
from chatbot.platforms.chat import Chat, HomeOpened, Installed, Post
from core.store.queue.worker import Worker
from pipelines.project import Project

WELCOME = Post(
    "Mention me in a thread, or write to me directly, to ask about your code or to design a change. I read the "
    "thread and the repository, and draft the ticket. Nothing is filed or coded until someone approves it.",
    title="Threadsmith",
    note="Say `help` for the commands.",
)


async def show(worker: Worker, chat: Chat, projects: Mapping[str, Project], opened: HomeOpened) -> None:
    """Fill the page that a person has just opened."""
    message = opened.message
    said = await IncomingMessage.identified(chat, stored(0, message, None), message, projects.values())
    text = await Overview(worker, chat, projects, said).text()
    await chat.show_home(message.author, Post(text) if text else WELCOME)


async def welcome(worker: Worker, chat: Chat, installed: Installed) -> None:
    """Introduce the bot once, however often the installation is reported."""

    async def send(mark: str) -> str:
        return await chat.post(installed.thread, WELCOME, mark)

    async def find(mark: str, _: datetime) -> str | None:
        return await chat.find(installed.thread, mark)

    await worker.outbox.once(f"welcome:{installed.thread.channel}:{installed.id}", send, find, may_repeat=True)
