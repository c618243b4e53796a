"""This module implements the Chat protocol on Teams."""

import logging
from contextlib import suppress
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from urllib.parse import quote, urlencode

from aiohttp import web
from async_lru import alru_cache
from azure.core.exceptions import DeserializationError
from botbuilder.core import CardFactory, TurnContext
from botbuilder.integration.aiohttp import CloudAdapter
from botbuilder.schema import Activity, AdaptiveCardInvokeResponse, ChannelAccount, ConversationAccount, InvokeResponse

from chatbot.platforms import layout
from chatbot.platforms.chat import WHOLE_CHAT, Mention, Message, Post, Receive, Speaker, Thread
from chatbot.platforms.teams import adaptive_card, history, incoming
from chatbot.platforms.teams.authentication import Authentication
from chatbot.platforms.teams.incoming import Access, Route, conversation_id
from chatbot.platforms.teams.microsoft import Cloud, Json, Microsoft, Registration
from chatbot.platforms.update_throttle import Previews, best_effort
from core.download import download
from core.errors import NotFound, Refused, ThreadsmithError, Unavailable
from core.files import Attachment
from core.retry import with_retries

log = logging.getLogger(__name__)

_LOOKUP_SECONDS = 60


class _Notice(AdaptiveCardInvokeResponse):  # type: ignore[misc]
    """A notice is the answer to a press that leaves the card as it is.

    The SDK's model can serialise only a card as its value.
    """

    _attribute_map = AdaptiveCardInvokeResponse._attribute_map | {"value": {"key": "value", "type": "str"}}


class Teams:
    platform = "teams"
    text_limit = adaptive_card.TEXT_LIMIT

    def __init__(self, app: Registration, cloud: Cloud) -> None:
        self._tenant = app.tenant
        self._microsoft = Microsoft(app, cloud)
        self._authentication = Authentication(self._microsoft)
        self._adapter = CloudAdapter(self._authentication)
        self._look_up = alru_cache(maxsize=4096, ttl=_LOOKUP_SECONDS)(self._microsoft.get)
        # A thread allows 1,800 operations an hour and a tenant 50 a second. Previews take at most 1,200 and 10.
        self._previews = Previews(seconds_apart=3, per_minute=300, burst=5)

    async def probe(self) -> None:
        await self._microsoft.bot_authorization()
        await with_retries(self._authentication.refresh_keys)

    async def connect(self, receive: Receive, app: web.Application) -> None:
        await self.probe()
        self._receive = receive
        app.router.add_post("/api/messages", self._messages)

    async def disconnect(self) -> None:
        await self._microsoft.close()

    async def is_ready(self) -> bool:
        return True

    async def post(self, thread: Thread, post: Post, mark: str) -> str:
        conversations = (await self._authentication.create(Route.of(thread).service_url)).conversations
        activity = _activity(thread, await self._with_names(thread, post))
        sent = await with_retries(
            lambda: conversations.send_to_conversation(conversation_id(thread), activity), repeatable=False
        )
        return str(sent.id)

    def time_of(self, id: str) -> float | None:
        return incoming.time_of(id)

    async def find(self, thread: Thread, mark: str) -> str | None:
        """Find nothing, since the Bot Framework cannot read messages back."""
        return None

    async def update(self, thread: Thread, id: str, post: Post) -> None:
        await self._previews.give_way(conversation_id(thread))
        await with_retries(lambda: self._replace(thread, id, post))

    async def preview(self, thread: Thread, id: str, text: str) -> None:
        await self._previews.offer(conversation_id(thread), lambda: self._replace(thread, id, Post(text)))

    async def show_home(self, author: str, page: Post) -> None:
        """Do nothing, since a bot has no such page in Teams."""

    async def show_working(self, thread: Thread, is_working: bool) -> None:
        """Show that the bot is typing, which ends by itself."""
        if is_working:
            await best_effort("Typing", self._type(thread))

    async def history(self, thread: Thread, before: str) -> list[Message]:
        if thread.id in ("", before) or Route.of(thread).kind == "personal":
            return []
        try:
            return await history.earlier(self._microsoft, thread, before)
        except ThreadsmithError as error:  # a tenant or a firewall that keeps us from Graph must not end the dialog
            log.warning("The thread's earlier messages could not be read from Microsoft Graph. %s", error)
            return []

    async def identify(self, message: Message) -> Speaker:
        route = Route.of(message.thread)
        member = await self._member(message.thread, message.author, message.thread.channel)
        others: list[Json] = []
        if route.kind == "groupChat":
            conversation = _conversation_url(route, message.thread.channel)
            others = (await self._look_up(f"{conversation}/pagedmembers?pageSize=500"))["members"]
        is_guest = member.get("userRole", "user") != "user" or "#EXT#" in member.get("userPrincipalName", "").upper()
        return Speaker(
            name=member.get("name") or message.author_name or message.author,
            is_member=member.get("tenantId") == self._tenant and not is_guest,
            in_shared_channel=message.from_outside or any(other.get("tenantId") != self._tenant for other in others),
            is_direct=route.kind == "personal",
        )

    async def is_in_channel(self, message: Message, channel: str) -> bool:
        if not channel.startswith("19:"):
            return False
        try:
            return bool(await self._member(message.thread, message.author, channel))
        except Refused as error:
            raise Refused(f"{error} Add the app to that channel's team.") from error

    async def download(self, file: Attachment) -> bytes:
        access, _, url = file.url.partition(" ")
        if access == Access.WITH_TOKEN:
            return await download(url, origin=url, authorization=await self._microsoft.bot_authorization())
        if access == Access.OPEN:
            return await download(url, origin=url)
        raise Refused("Teams gives a bot only pasted images, and files sent to it in a personal chat")

    async def link(self, thread: Thread) -> str | None:
        channel = quote(thread.channel, safe="")
        tenant = urlencode({"tenantId": self._tenant})
        if self._microsoft.cloud.framework_url != Cloud.framework_url or Route.of(thread).kind == "personal":
            return None
        if thread.id == WHOLE_CHAT:
            return f"https://teams.microsoft.com/l/chat/{channel}/conversations?{tenant}"
        return f"https://teams.microsoft.com/l/message/{channel}/{thread.id}?{tenant}&parentMessageId={thread.id}"

    async def _type(self, thread: Thread) -> None:
        route = Route.of(thread)
        conversations = (await self._authentication.create(route.service_url)).conversations
        typing = Activity(type="typing", from_property=ChannelAccount(id=route.bot))
        await conversations.send_to_conversation(conversation_id(thread), typing)

    async def _with_names(self, thread: Thread, post: Post) -> Post:
        """Name the people whom a post mentions. Those who are not in the conversation cannot be mentioned there."""
        mentions = []
        for id, name in post.mentioned_on(self.platform).items():
            with suppress(Refused):
                member = await self._member(thread, id, thread.channel)
                if member:
                    mentions.append(Mention(f"{self.platform}:{id}", member.get("name") or name))
        return replace(post, mentions=tuple(mentions))

    async def _member(self, thread: Thread, person: str, channel: str) -> Json:
        """Return a person as this conversation's roster has them, or nothing if they are not in it."""
        conversation = _conversation_url(Route.of(thread), channel)
        with suppress(NotFound):
            return await self._look_up(f"{conversation}/members/{quote(person, safe='')}")
        return {}

    async def _messages(self, request: web.Request) -> web.Response:
        if "Authorization" not in request.headers:
            raise web.HTTPUnauthorized(text="The request has no token.")
        if request.content_type != "application/json":
            raise web.HTTPUnsupportedMediaType
        try:
            body = await request.json()
            if not (isinstance(body, dict) and Activity.deserialize(body).conversation):
                raise ValueError
        except (ValueError, DeserializationError):
            raise web.HTTPBadRequest(text="The request is not an activity.") from None
        bot = SimpleNamespace(on_turn=partial(self._on_turn, body))
        try:
            response: web.Response = await self._adapter.process(request, bot)
        except Unavailable as error:
            log.warning("A Teams message was turned away: %s", error)
            raise web.HTTPServiceUnavailable from error
        return response

    async def _on_turn(self, activity: Json, context: TurnContext) -> None:
        """CloudAdapter calls this once the activity is authenticated, and answers Teams when it has returned.

        It reads the activity as it arrived, because the SDK's models drop fields that only Teams sends.
        """
        message = incoming.event(activity, self._tenant)
        if message:
            await self._receive(message)
        if message and context.activity.type == "invoke":
            body = _Notice(status_code=200, type="application/vnd.microsoft.activity.message", value="Received.")
            await context.send_activity(Activity(type="invokeResponse", value=InvokeResponse(status=200, body=body)))

    async def _replace(self, thread: Thread, id: str, post: Post) -> None:
        conversations = (await self._authentication.create(Route.of(thread).service_url)).conversations
        activity = _activity(thread, await self._with_names(thread, post), id)
        await conversations.update_activity(conversation_id(thread), id, activity)


def _conversation_url(route: Route, channel: str) -> str:
    return f"{route.service_url.rstrip('/')}/v3/conversations/{quote(channel, safe='')}"


def _activity(thread: Thread, post: Post, id: str | None = None) -> Activity:
    """Wrap a post in an activity.

    It has no `text`: Teams would split it from the card into a message of its own, which cannot be updated.
    """
    return Activity(
        type="message",
        id=id,
        from_property=ChannelAccount(id=Route.of(thread).bot),
        conversation=ConversationAccount(id=conversation_id(thread)),
        summary=layout.summary(post),
        attachments=[CardFactory.adaptive_card(adaptive_card.render(post))],
    )
