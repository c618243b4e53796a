"""This module reads what was said before the bot was called in. The Bot Framework cannot tell; Microsoft Graph can."""

from chatbot.platforms.chat import Message, Thread
from chatbot.platforms.teams.incoming import Route, to_markdown
from chatbot.platforms.teams.microsoft import Json, Microsoft


async def earlier(microsoft: Microsoft, thread: Thread, before: str) -> list[Message]:
    """Return the messages before this one.

    A post's id is its time in milliseconds. A press has no such id, and all that there is came before it.
    """
    by_id = {int(post["id"]): post for post in await _posts(microsoft, thread)}  # a new post shifts the later pages
    posts = [by_id[id] for id in sorted(by_id)]
    messages = []
    for post in posts:
        user = (post.get("from") or {}).get("user")
        if not user or post["messageType"] != "message" or post.get("deletedDateTime"):
            continue
        if before.isdecimal() and int(post["id"]) >= int(before):
            continue
        name = user.get("displayName") or ""
        messages.append(Message(thread, post["id"], user["id"], _text(post["body"]), author_name=name))
    return messages


async def _posts(microsoft: Microsoft, thread: Thread) -> list[Json]:
    """Return a channel's whole thread, or the newest page of a group chat."""
    route = Route.of(thread)
    graph = microsoft.cloud.graph_url
    if route.kind != "channel":
        return list((await microsoft.get(f"{graph}/v1.0/chats/{thread.channel}/messages?$top=50", graph))["value"])
    team = await microsoft.get(f"{route.service_url.rstrip('/')}/v3/teams/{route.team}")
    root = f"{graph}/v1.0/teams/{team['aadGroupId']}/channels/{thread.channel}/messages/{thread.id}"
    posts = [await microsoft.get(root, graph)]
    next_page: str | None = f"{root}/replies?$top=50"
    while next_page:
        page = await microsoft.get(next_page, graph)
        posts += page["value"]
        next_page = page.get("@odata.nextLink")
    return posts


def _text(body: Json) -> str:
    if body["contentType"] == "html":
        return to_markdown(body["content"], [])
    return str(body["content"])
